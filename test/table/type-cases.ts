/** Every Arrow type that Lance stores. */

export const raw = (values, bits, type) => `pa.array(${values}, pa.int${bits}()).view(${type})`;
export const of = (values, type) => `pa.array(${values}, ${type})`;
const FLOATS = `[float("nan"), float("inf"), -float("inf"), -0.0, 0.0, 0.1, None]`;
const FLOAT_TEXTS = '"NaN" "Infinity" "-Infinity" -0.0 0.0 0.1 null';

/** An array in Python, and its values as JSON, separated by spaces. No two are equal. */
export const CASES = {
  bool: [of("[True, False, None]", "pa.bool_()"), "true false null"],
  int8: [of("[-128, 127]", "pa.int8()"), "-128 127"],
  uint8: [of("[255, None]", "pa.uint8()"), "255 null"],
  int16: [of("[-32768, 32767]", "pa.int16()"), "-32768 32767"],
  uint16: [of("[65535, 0]", "pa.uint16()"), "65535 0"],
  uint32: [of("[4294967295, 0]", "pa.uint32()"), "4294967295 0"],
  int64: [of("[-2**63, 2**53, 2**53 + 1]", "pa.int64()"), "-9223372036854775808 9007199254740992 9007199254740993"],
  uint64: [of("[2**64 - 1, 2**64 - 2]", "pa.uint64()"), "18446744073709551615 18446744073709551614"],
  float16: [`pa.array(${FLOATS}, pa.float32()).cast(pa.float16())`, FLOAT_TEXTS],
  float32: [of(FLOATS, "pa.float32()"), FLOAT_TEXTS],
  float64: [of(FLOATS, "pa.float64()"), FLOAT_TEXTS],
  bfloat16: [
    "__import__('importlib').import_module('lance._arrow.bf16').bfloat16_array([1.5, -0.1, None])",
    "1.5 -0.1 null",
  ],
  decimal: [
    of('[Decimal("123.45"), Decimal("-0.05"), Decimal("0"), None]', "pa.decimal128(10, 2)"),
    '"123.45" "-0.05" "0.00" null',
  ],
  decimal256: [
    of('[Decimal("-" + "9" * 70 + ".001"), Decimal(1)]', "pa.decimal256(76, 3)"),
    `"-${"9".repeat(70)}.001" "1.000"`,
  ],
  negativeScale: [of('[Decimal("1200"), Decimal(0)]', "pa.decimal128(5, -2)"), '"1200" "0"'],
  string: [of('["", None, "\\ufeffa\\x00\\"😀"]', "pa.string()"), '"" null "\uFEFFa\\u0000\\"😀"'],
  largeString: [of('["a", "", None]', "pa.large_string()"), '"a" "" null'],
  stringView: [of('["a-string-longer-than-twelve", None]', "pa.string_view()"), '"a-string-longer-than-twelve" null'],
  json: [of(`['{"a":1}', None]`, "pa.json_()"), '"{\\"a\\":1}" null'],
  binary: [of('[b"\\x00\\xff", b"", None]', "pa.binary()"), '"base64:AP8=" "base64:" null'],
  largeBinary: [of('[b"a", None]', "pa.large_binary()"), '"base64:YQ==" null'],
  fixedBinary: [of('[b"ab", None]', "pa.binary(2)"), '"base64:YWI=" null'],
  uuid: [
    'pa.ExtensionArray.from_storage(pa.uuid(), pa.array([b"0123456789abcdef", None], pa.binary(16)))',
    '"base64:MDEyMzQ1Njc4OWFiY2RlZg==" null',
  ],
  date32: [raw("[10287, -719529]", 32, "pa.date32()"), '"1998-03-02" "-000001-12-31"'],
  date64: [raw("[86400000, None]", 64, "pa.date64()"), '"1970-01-02" null'],
  time32: [raw("[3661, 0]", 32, 'pa.time32("s")'), '"01:01:01" "00:00:00"'],
  timeMs: [raw("[1500, None]", 32, 'pa.time32("ms")'), '"00:00:01.500" null'],
  timeNs: [
    raw("[1, 1000, 86399999999999]", 64, 'pa.time64("ns")'),
    '"00:00:00.000000001" "00:00:00.000001" "23:59:59.999999999"',
  ],
  seconds: [raw("[-1, 2**40]", 64, 'pa.timestamp("s")'), '"1969-12-31T23:59:59" "+036812-02-20T00:36:16"'],
  micros: [
    raw("[-1, 250000]", 64, 'pa.timestamp("us", "UTC")'),
    '"1969-12-31T23:59:59.999999Z" "1970-01-01T00:00:00.250Z"',
  ],
  nanos: [
    raw("[1700000000123456789, 1700000000123456788]", 64, 'pa.timestamp("ns", "+02:00")'),
    '"2023-11-14T22:13:20.123456789Z" "2023-11-14T22:13:20.123456788Z"',
  ],
  duration: [raw("[2**62 + 1, -5]", 64, 'pa.duration("us")'), "4611686018427387905 -5"],
  list: [of('[["a,b"], ["a", "b"], [], None, [None]]', "pa.list_(pa.string())"), '["a,b"] ["a","b"] [] null [null]'],
  floatList: [of(`[${FLOATS}, [0.0]]`, "pa.list_(pa.float64())"), `[${FLOAT_TEXTS.replaceAll(" ", ",")}] [0.0]`],
  largeList: [of("[[[1], []], [[], [1]], None]", "pa.large_list(pa.large_list(pa.int8()))"), "[[1],[]] [[],[1]] null"],
  vector: [of("[[0.1, 0.0], [0.1, None], None]", "pa.list_(pa.float32(), 2)"), "[0.1,0.0] [0.1,null] null"],
  halfVector: [
    "pa.FixedSizeListArray.from_arrays(pa.array(np.array([0.1, 2, 0.1, 3], np.float16)), 2)",
    "[0.1,2.0] [0.1,3.0]",
  ],
  multiVector: [of("[[[1, 2], [3, 4]], []]", "pa.list_(pa.list_(pa.float32(), 2))"), "[[1.0,2.0],[3.0,4.0]] []"],
  tensor: [
    "pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8, dtype=np.int32).reshape(2, 2, 2))",
    "[0,1,2,3] [4,5,6,7]",
  ],
  struct: [
    of(
      '[{"__proto__": 1, "b": {"c": True}}, {"__proto__": None, "b": None}, {"b": {}}, None]',
      'pa.struct([("__proto__", pa.int8()), ("b", pa.struct([("c", pa.bool_())]))])',
    ),
    '{"__proto__":1,"b":{"c":true}} {"__proto__":null,"b":null} {"__proto__":null,"b":{"c":null}} null',
  ],
  structList: [
    of('[[{"a": "x"}, None], [{"a": None}]]', 'pa.list_(pa.struct([("a", pa.string())]))'),
    '[{"a":"x"},null] [{"a":null}]',
  ],
  nestedJson: [`pa.StructArray.from_arrays([pa.array(['[1]', None], pa.json_())], ["j"])`, '{"j":"[1]"} {"j":null}'],
  map: [of('[[("a", 1), ("b", None)], [], None]', "pa.map_(pa.string(), pa.int64())"), '[["a",1],["b",null]] [] null'],
  dictionary: ['pa.array(["x", "y", None]).dictionary_encode()', '"x" "y" null'],
  smallDictionary: ["pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.int8()), pa.array([7, 9]))", "9 7"],
  dictionaryList: [
    'pa.ListArray.from_arrays([0, 1, 3], pa.array(["x", "y", "x"]).dictionary_encode())',
    '["x"] ["y","x"]',
  ],
};
