import os
import random
import threading
from datetime import timedelta

import lancedb
import pyarrow as pa
import pytest
from conftest import DOCS, SHOP, rows

import graphfeed


def ids(table):
    return table["id"].to_pylist()


def test_a_batch_has_each_rows_last_state_in_the_sources_types(docs, feed_of):
    docs.upsert([2, 4], "b")
    docs.table.delete("id in (1, 4)")
    docs.upsert([1], "c")
    [batch] = feed_of(docs).changes(start="beginning")
    assert (batch.type, batch.schema_steps, batch.changes.num_rows) == ("docs", [], 8)
    assert batch.upserts.schema.equals(DOCS)
    assert batch.upserts.sort_by("id").equals(docs.table.to_arrow().sort_by("id"))
    assert batch.deletes.to_pylist() == rows([4], "b")


def test_views_diff_and_history(docs, feed_of):
    docs.upsert([2], "it's --b")
    docs.table.add_columns({"n": "id * 2"})
    docs.table.delete("id = 2")
    feed = feed_of(docs)
    [batch] = feed.changes(start="after:v1", until="v2", include=["text"], where='text = "it\'s --b"')
    assert batch.upserts.to_pylist() == [{"id": 2, "text": "it's --b"}]
    assert feed.diff("v1", "v2")["_changed"].to_pylist() == [["text"]]
    assert feed.diff("v2", "v2").schema.equals(feed.diff("v1", "v2").schema)
    assert feed.history(99)["after"].type == feed.diff("v3", "v4")["after"].type
    history = feed.history(2, include=["text", "n"]).to_pylist()
    assert [(change["_op"], change["_version"], (change["after"] or {}).get("n")) for change in history] == [
        ("insert", 1, None),
        ("update", 2, None),
        ("update", 3, 4),
        ("delete", 4, None),
    ]


def test_a_graph_gives_a_batch_for_each_type_and_its_schema_steps(shop, feed_of):
    shop.load(
        [
            {"type": "Customer", "data": {"email": "é", "visits": 2**63 - 1}},
            {"type": "Product", "data": {"sku": "tea"}},
            {"edge": "Bought", "from": "é", "to": "tea"},
        ]
    )
    shop.apply(SHOP.replace("price: I32?", 'cents: I32? @rename_from("price")'))
    shop.load([{"type": "Product", "data": {"sku": "tea", "cents": 5}}], actor="bob")
    feed = feed_of(shop)
    batches = sorted(feed.changes(start="beginning"), key=lambda batch: batch.type)
    assert [
        (batch.type, [step["kind"] for step in batch.schema_steps], batch.upserts.to_pylist()) for batch in batches
    ] == [
        ("Bought", [], [{"id": '["é","tea"]', "from": "é", "to": "tea"}]),
        ("Customer", [], [{"id": "é", "email": "é", "visits": 2**63 - 1}]),
        ("Product", [], [{"id": "tea", "sku": "tea", "price": None}]),
        ("Product", ["rename_property"], []),
        ("Product", [], [{"id": "tea", "sku": "tea", "cents": 5}]),
    ]
    assert feed.history("tea")["_actor"].to_pylist() == ["ann", "bob"]
    assert feed.history(("é", "tea"))["_op"].to_pylist() == ["insert"]
    with pytest.raises(graphfeed.BadRequest, match="pass one of these as type"):
        feed.diff("at:2000-01-01", "main")


@pytest.mark.slow
def test_every_batchs_cursor_goes_on_with_exactly_the_rest(shop, serve):
    chance = random.Random(1)
    for round in range(4):
        customers = [
            {"type": "Customer", "data": {"email": f"c{n}", "visits": round}} for n in range(chance.randint(1, 5))
        ]
        shop.load([*customers, {"type": "Product", "data": {"sku": f"p{round}"}}])
        if round == 1:
            shop.apply(SHOP.replace("visits: I64?", "visits: I64?  note: String?"))
    feed = graphfeed.Feed(**serve(shop.source)[1])

    def events(batches):
        steps = [(batch.type, -1, step["kind"]) for batch in batches for step in batch.schema_steps]
        changes = [(batch.type, row["_version"], row["_id"]) for batch in batches for row in batch.changes.to_pylist()]
        return sorted(steps + changes)

    for limit in (None, 2, 3):
        batches = list(feed.changes(start="beginning", limit=limit))
        assert len(events(batches)) == len(set(events(batches))) > 10
        for done, batch in enumerate(batches, 1):
            rest = list(feed.changes(cursor=batch.cursor, limit=chance.choice([None, 1, 4])))
            assert events(rest) == events(batches[done:])
            if rest:
                assert events(rest[1:]) == events(list(feed.changes(cursor=rest[0].cursor)))
        assert not batches[-1].cursor.startswith("py")


@pytest.mark.slow
def test_a_large_commit_comes_in_bounded_batches(docs):
    count = 80_000
    numbers = pa.array(range(10, 10 + count))
    docs.table.add(pa.table({"id": numbers, "text": ["x"] * count, "vector": [[0, 0]] * count}, schema=DOCS))
    feed = graphfeed.Feed(**docs.source)
    with feed.changes(start="after:v1") as changes:
        first = next(changes)
    rest = list(feed.changes(cursor=first.cursor))
    assert first.changes.num_rows < count
    assert sorted(ids(pa.concat_tables(batch.upserts for batch in [first, *rest]))) == numbers.to_pylist()


@pytest.mark.slow
def test_errors_are_typed_and_have_a_remedy_that_works(docs, feed_of):
    feed = feed_of(docs)
    with pytest.raises(graphfeed.BadRequest, match='did you mean "text"') as refusal:
        next(feed.changes(include=["txet"]))
    assert refusal.value.reason == "no_such_property"
    with pytest.raises(graphfeed.NotFound):
        next(feed.changes(branch="nowhere"))
    [batch] = feed.changes(start="beginning")
    with pytest.raises(graphfeed.CursorRejected, match="other filters"):
        next(feed.changes(cursor=batch.cursor, include=["text"]))

    docs.upsert([1], "b")
    docs.table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)
    with pytest.raises(graphfeed.Gap, match='on_gap="coalesce"') as gap:
        next(feed.changes(cursor=batch.cursor))
    assert gap.value.remedy == {"action": "baseline"}
    assert 'start="beginning", on_gap="coalesce"' in gap.value.advice
    # Only a server's source may be a graph, and only a local table can have a kept copy.
    assert ("graphfeed changes baseline" in gap.value.advice) != ("keep_copy" in gap.value.advice)
    [again] = feed.changes(start="beginning", on_gap="coalesce")
    assert sorted(ids(again.upserts)) == [1, 2, 3]

    docs.upsert([9], "b")
    docs.table.add(rows([1]))
    changes = feed.changes(cursor=again.cursor)
    assert ids(next(changes).upserts) == [9]
    with pytest.raises(graphfeed.BadKey, match='pass on_duplicate_key="last"'):
        next(changes)


@pytest.mark.slow
def test_a_missing_command_or_a_wrong_token_is_named(docs, serve, monkeypatch):
    address = serve(docs.source)[1]
    with pytest.raises(graphfeed.NotAllowed) as refusal:
        next(graphfeed.Feed(**{**address, "token": "wrong-secret"}).changes())
    assert "wrong-secret" not in str(refusal.value)
    monkeypatch.setenv("GRAPHFEED_COMMAND", "/no/such/graphfeed")
    with pytest.raises(graphfeed.CommandNotFound, match="GRAPHFEED_COMMAND"):
        next(graphfeed.Feed(**docs.source).changes())


def test_output_that_is_cut_off_never_passes_for_the_end(docs, tmp_path, monkeypatch):
    script = tmp_path / "cut"
    script.write_text(f'#!/bin/sh\n{os.environ["GRAPHFEED_COMMAND"]} "$@" | head -c 2000\n')
    script.chmod(0o755)
    monkeypatch.setenv("GRAPHFEED_COMMAND", str(script))
    with pytest.raises(graphfeed.GraphfeedError, match="ended early"):
        next(graphfeed.Feed(**docs.source).changes(start="beginning"))


@pytest.mark.slow
def test_a_follower_outlasts_a_restart_of_its_server(docs, serve):
    server, address = serve(docs.source)
    with graphfeed.Feed(**address).changes(start="beginning", follow=True) as changes:
        assert ids(next(changes).upserts) == [1, 2, 3]
        server.kill()
        server.wait()
        with pytest.raises(graphfeed.Unavailable):
            next(graphfeed.Feed(**address).changes())
        docs.upsert([4], "b")
        restart = threading.Timer(0.2, serve, [docs.source, address["server"].removeprefix("http://")])
        restart.start()
        with pytest.warns(UserWarning, match="trying again"):
            assert ids(next(changes).upserts) == [4]
        restart.join()


def test_a_key_of_several_columns_and_small_dictionaries(tmp_path):
    def part(name):
        labels = pa.array([f"{name}{n}" for n in range(100)]).dictionary_encode()
        return pa.table(
            {"a,b": [name] * 100, "n": range(100), "label": labels.cast(pa.dictionary(pa.int8(), pa.string()))}
        )

    table = lancedb.connect(tmp_path).create_table("parts", part("x"))
    table.add(part("y"))
    table.delete("n = 0")
    feed = graphfeed.Feed(lancedb=tmp_path, table="parts", key=["a,b", "n"])
    [batch] = feed.changes(start="beginning")
    assert (batch.upserts.num_rows, batch.deletes["label"].to_pylist()) == (198, ["x0", "y0"])
    assert feed.history(("y", 0))["_op"].to_pylist() == ["insert", "delete"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        *(({"id": id}, "an id is text") for id in ({1}, range(2), pa.array([1]), 1.0, True, [[1]])),
        *(({name: []}, f"{name} is an empty list") for name in ("id", "type", "op", "include")),
        *(({name: 2}, f"{name} takes text") for name in ("start", "until", "cursor", "where")),
        ({"id": "\0"}, "such as NUL"),
        ({"id": "x" * 3_000_000}, "too long"),
        ({"cursor_file": "no/such/folder"}, "cannot be used: No such file"),
        ({"cursor_file": "data"}, "cannot be used: Is a directory"),
    ],
)
def test_a_wrong_argument_is_named(docs, tmp_path, monkeypatch, arguments, problem):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(graphfeed.BadRequest, match=problem):
        next(graphfeed.Feed(**docs.source).changes(**arguments))


@pytest.mark.parametrize("address", ["127.0.0.1:1", "http://127.0.0.1:port", "http://[::1", "http://127.0.0.1/a b"])
def test_a_wrong_address_is_named(address):
    with pytest.raises(graphfeed.BadRequest, match="server must be an address"):
        graphfeed.Feed(server=address, graph="it")
