import json
import os
import subprocess
from pathlib import Path

import lancedb
import pyarrow as pa
import pytest

import graphfeed

MAIN = Path(__file__).parents[3] / "dist/src/cli/main.js"
TOKEN = "a-token-for-tests"
DOCS = pa.schema([("id", pa.int64()), ("text", pa.string()), ("vector", pa.list_(pa.float32(), 2))])
SHOP = """
node Customer { email: String @key  visits: I64? }
node Product { sku: String @key  price: I32? }
edge Bought: Customer -> Product { @key(@src, @dst) }
"""

os.environ["GRAPHFEED_COMMAND"] = f'node "{MAIN}"'


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: with GRAPHFEED_SAMPLE, only one in four of these tests runs")


def pytest_collection_modifyitems(items):
    """`npm test` sets GRAPHFEED_SAMPLE. Without it, or in a full run, every test runs."""
    if "GRAPHFEED_SAMPLE" not in os.environ or os.environ.get("GRAPHFEED_FULL") == "1":
        return
    slow = [item for item in items if item.get_closest_marker("slow")]
    for number, item in enumerate(slow, start=1):
        if (number - int(os.environ["GRAPHFEED_SAMPLE"])) % 4 != 0:
            item.add_marker(pytest.mark.skip(reason="not in this sample"))


def command(*arguments, check=True):
    return subprocess.run(["node", MAIN, *map(str, arguments)], capture_output=True, text=True, check=check)


def rows(ids, text="a"):
    return [{"id": number, "text": text, "vector": [number, 0.5]} for number in ids]


class Docs:
    def __init__(self, folder):
        self.source = {"lancedb": str(folder / "data"), "table": "docs"}
        self.table = lancedb.connect(self.source["lancedb"]).create_table("docs", rows([1, 2, 3]), schema=DOCS)

    def upsert(self, ids, text):
        merge = self.table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
        merge.execute(pa.Table.from_pylist(rows(ids, text), DOCS))


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.source = {"store": str(folder / "shop.graph")}
        (folder / "shop.pg").write_text(SHOP)
        command("init", "--schema", folder / "shop.pg", self.source["store"])

    def load(self, records, actor="ann"):
        path = self.folder / "records.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        command("load", "--data", path, "--mode", "upsert", "--as", actor, "--store", self.source["store"])

    def apply(self, schema):
        (self.folder / "shop.pg").write_text(schema)
        command("schema", "apply", "--schema", self.folder / "shop.pg", "--store", self.source["store"])


@pytest.fixture
def docs(tmp_path):
    return Docs(tmp_path)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
def serve(tmp_path):
    """Starts a server of one source, and returns its process and the arguments of its feed."""
    servers = []

    def start(source, bind="127.0.0.1:0"):
        (tmp_path / "tokens.json").write_text(json.dumps({"reader": TOKEN}))
        config = {"sources": {"it": source}, "server": {"tokens_file": "tokens.json"}}
        (tmp_path / "graphfeed.yaml").write_text(json.dumps(config))
        arguments = ["node", MAIN, "serve", "--config", tmp_path / "graphfeed.yaml", "--bind", bind]
        servers.append(subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))
        address = servers[-1].stdout.readline().strip().split("=")[1]
        return servers[-1], {"server": f"http://{address}", "graph": "it", "token": TOKEN}

    yield start
    for server in servers:
        with server:
            server.kill()


@pytest.fixture(params=["local", "server"])
def feed_of(request, serve):
    return lambda owner: graphfeed.Feed(**(owner.source if request.param == "local" else serve(owner.source)[1]))
