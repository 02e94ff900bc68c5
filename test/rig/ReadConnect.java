import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.*;
import com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads one record a line with Kafka Connect's own converter, validates it, and prints it with every scalar as text. */
public class ReadConnect {
  public static void main(String[] args) throws Exception {
    JsonConverter converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", args[0]), false);
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    ObjectMapper json = new ObjectMapper();
    for (String line; (line = lines.readLine()) != null; ) {
      SchemaAndValue read = converter.toConnectData("topic", line.getBytes(StandardCharsets.UTF_8));
      if (read.schema() != null) ConnectSchema.validateValue(read.schema(), read.value());
      System.out.write(json.writeValueAsBytes(plain(read.value())));
      System.out.println();
    }
  }

  static Object plain(Object value) {
    Map<Object, Object> members = new LinkedHashMap<>();
    if (value instanceof Struct struct) {
      for (Field field : struct.schema().fields()) members.put(field.name(), plain(struct.get(field)));
      return members;
    }
    if (value instanceof Map<?, ?> map) {
      map.forEach((key, member) -> members.put(key, plain(member)));
      return members;
    }
    if (value instanceof List<?> list) return list.stream().map(ReadConnect::plain).toList();
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof BigDecimal decimal) return decimal.toPlainString();
    return value == null ? null : value.toString();
  }
}
