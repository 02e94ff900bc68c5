/** Python that makes `shaped(rows, seed)`: columns whose values lead Lance to each of its encodings. */
export const SHAPED_COLUMNS = `
def shaped(n, seed):
    r = np.random.default_rng(seed)
    i = np.arange(n)
    def mask(kind):
        if kind == "none": return None
        if kind == "some": return r.random(n) < r.choice([0.1, 0.5, 0.9])
        if kind == "few": return (i == 0) | (i == n - 1) | (i % 1024 == 1023)
        if kind == "block": return (i // r.integers(100, 3000)) % 2 == 1
        return np.full(n, True)
    def bits(width, kept):
        return (r.integers(0, 2**64, n, dtype="u8") >> np.uint64(64 - kept)).astype(f"u{width}")
    def few(values, count): return values[r.integers(0, min(n, count), n)]
    def runs(values): return values[i // r.choice([3, 40, 300, 700])]
    words = np.array(["", "é", "😀", "\\ufeff", "\\0", "lorem ", "ipsum ", "日本語", "\\x7f", "ÿ"], dtype=object)
    def texts(count): return np.array(["".join(row) for row in words[r.integers(0, len(words), (n, count))]], dtype=object)
    def blobs(least, most): return np.array([r.bytes(size) for size in r.integers(least, most + 1, n)], dtype=object)
    def vectors(values, size): return values.reshape(n, size)
    made = {}
    for width in [1, 2, 4, 8]:
        signed, unsigned = pa.from_numpy_dtype(f"i{width}"), pa.from_numpy_dtype(f"u{width}")
        edges = np.array([0, 1, 2 ** (8 * width - 1) - 1, 2 ** (8 * width - 1), 2 ** (8 * width) - 1], f"u{width}")
        full = np.where(r.random(n) < 0.1, r.choice(edges, n), bits(width, 8 * width))
        # Each group of 1,024 keeps another number of bits, from none to all.
        kept = (i // 1024 * 7 + r.integers(0, 65)) % (8 * width + 1)
        stepped = np.where(kept == 0, 0, bits(width, 8 * width) >> (8 * width - np.maximum(kept, 1)).astype(f"u{width}")).astype(f"u{width}")
        made[f"full{width}"] = full.view(f"i{width}"), signed
        made[f"stepped{width}"] = stepped, unsigned
        made[f"narrow{width}"] = bits(width, int(r.integers(1, 8 * width))), unsigned
        made[f"runs{width}"] = runs(full).view(f"i{width}"), signed
    odd = np.array([0, 2**63, 0x7FF8 << 48, 0xFFF8 << 48 | 5, 0x7FF << 52, 1], "u8")
    doubles = np.where(r.random(n) < 0.2, r.choice(odd, n), bits(8, 64)).view("f8")
    short = texts(3) + i.astype(str).astype(object)
    short[r.random(n) < 0.05] = ""
    decimals = np.array([Decimal(int(value)).scaleb(-2) for value in bits(8, 64).view("i8")], dtype=object)
    made.update(
        flag=(r.random(n) < 0.5, pa.bool_()), flags=(np.full(n, seed % 2 == 0), pa.bool_()),
        double=(doubles, pa.float64()), doubles=(few(doubles, 40), pa.float64()), zeros=(runs(r.choice(odd[:2], n)).view("f8"), pa.float64()),
        single=(bits(4, 32).view("f4"), pa.float32()), half=(bits(2, 16).view("f2"), pa.float16()),
        small=(few(bits(8, 9), 300), pa.uint64()), many=(bits(8, 40)[i // 8], pa.uint64()), same=(np.full(n, -7), pa.int64()),
        day=(bits(4, 15).view("i4"), pa.date32()), instant=(bits(8, 50).view("i8"), pa.timestamp("us", "UTC")),
        time=(bits(4, 16).view("i4"), pa.time32("s")), span=(bits(8, 64).view("i8"), pa.duration("ns")),
        decimal=(decimals, pa.decimal128(30, 2)), decimals=(few(decimals, 9), pa.decimal128(30, 2)), wide=(decimals, pa.decimal256(50, 2)),
        text=(short, pa.string()), large=(short, pa.large_string()), texts=(few(short, 200), pa.string()),
        larges=(few(short, 5), pa.large_string()), sorted=(runs(short), pa.string()),
        word=(np.full(n, "é!", dtype=object), pa.string()), empty=(np.full(n, "", dtype=object), pa.large_string()),
        bytes=(blobs(0, 12), pa.binary()), bytess=(few(blobs(0, 12), 7), pa.large_binary()), sized=(blobs(5, 5), pa.binary(5)),
        point=(vectors(bits(8, 64).view("f4"), 2), pa.list_(pa.float32(), 2)),
    )
    if n <= 6000:
        made.update(
            long=(texts(120), pa.string()), longer=(texts(120), pa.large_string()), noise=(blobs(0, 900), pa.binary()),
            embedding=(vectors(r.random(n * 96, dtype="f4"), 96), pa.list_(pa.float32(), 96)),
        )
    columns = {"nothing": pa.nulls(n)}
    for name, (values, kind) in made.items():
        for nulls in ["none", "some", r.choice(["few", "block", "all"])]:
            hidden = mask(nulls)
            if values.ndim == 1: column = pa.array(values, kind, mask=hidden)
            else: column = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1], mask=None if hidden is None else pa.array(hidden))
            columns[f"{name}_{nulls if nulls in ['none', 'some'] else 'other'}"] = column
    return pa.table(columns)

def write_pages(root, tables, version):
    """One file, in which each table is a page of each column."""
    from lance.file import LanceFileWriter
    from lance.fragment import DataFile, FragmentMetadata
    empty = lance.write_dataset(tables[0].slice(0, 0), root, data_storage_version=version)
    with LanceFileWriter(root + "/data/pages.lance", tables[0].schema, version=version, data_cache_bytes=1) as file:
        for table in tables: file.write_batch(table)
    fragment = FragmentMetadata(0, [DataFile.create(empty, "pages.lance")], sum(len(table) for table in tables))
    lance.LanceDataset.commit(root, lance.LanceOperation.Append([fragment]), read_version=1)
`;
