/** Python that makes `nested(rows, seed, version)`: lists, structs and maps in one another, with every mix of nulls and empty lists. */
export const NESTED_COLUMNS = `
def nested(rows, seed, version):
    r = np.random.default_rng([seed, rows])
    def share(): return r.choice([0, 0, 0.02, 0.3, 0.3, 0.97, 1])
    def mask(n): return r.random(n) < share()
    def leaf(kind, n):
        i = np.arange(n)
        if kind == "vector" or kind == "point":
            size = 80 if kind == "vector" else 2
            return pa.FixedSizeListArray.from_arrays(pa.array(r.random(n * size, dtype="f4")), size, mask=pa.array(mask(n)))
        values, type = {
            "number": lambda: (r.integers(0, 1000, n), pa.int64()),
            "double": lambda: (r.random(n), pa.float64()),
            "flag": lambda: (r.random(n) < 0.5, pa.bool_()),
            "runs": lambda: (i // 70, pa.int32()),
            "same": lambda: (np.full(n, 7), pa.int16()),
            "word": lambda: (np.full(n, "é!", dtype=object), pa.string()),
            "tag": lambda: (r.choice(["", "a", "日本語"], n).astype(object), pa.string()),
            "text": lambda: (np.array([f"text {k * 7919}" for k in range(n)], dtype=object), pa.string()),
            "noise": lambda: (np.array([r.bytes(300 + k % 50) for k in range(n)], dtype=object), pa.binary()),
        }[kind]()
        return pa.array(values, type, mask=mask(n))
    def make(path, kind, n):
        if path == "": return leaf(kind, n)
        hidden = mask(n)
        if path[0] == "s":
            fields = [leaf("number", n), make(path[1:], kind, n)][::1 if len(path) % 2 else -1]
            return pa.StructArray.from_arrays(fields, ["a", "b"], mask=pa.array(hidden))
        lengths = np.where(hidden | mask(n), 0, r.integers(1, 4, n))
        # A list that goes on through several chunks.
        if n > 1000 and kind in ["number", "text"] and not hidden[n // 2]: lengths[n // 2] = 5000
        ends = pa.array(np.concatenate([[0], np.cumsum(lengths)]), pa.int64() if path[0] == "L" else pa.int32())
        items = make(path[1:], kind, int(lengths.sum()))
        if path[0] == "m":
            return pa.MapArray.from_arrays(ends, pa.array([str(k) for k in range(len(items))], pa.string()), items, mask=pa.array(hidden))
        return (pa.LargeListArray if path[0] == "L" else pa.ListArray).from_arrays(ends, items, mask=pa.array(hidden))
    paths = ["s", "l", "ss", "ls", "sl", "ll", "Lsl", "slss"] + (["m"] if version == "2.2" else [])
    kinds = ["number", "double", "flag", "runs", "same", "word", "tag", "text", "noise", "vector", "point"]
    return pa.table({f"{path}_{kind}": make(path, kind, rows) for path in paths for kind in kinds})
`;
