import json
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
from conftest import command

import graphfeed

# A cursor of format 1: from the beginning, with one of the first version's three changes done. It is never rewritten.
GOLDEN = (
    "py1-W251bGwsImJlZ2lubmluZyIseyJsWHQ4WFI4bUsyY2tTQ0RWc19DNGNuX2lBSlFsbUtOV1VXNlZFWHhKRG13IjpbMSwxLG51bGxdfV0ioQsr"
)


def ids(batches):
    return [number for batch in batches for number in batch.upserts["id"].to_pylist()]


def commands_on(docs):
    listing = subprocess.run(["ps", "-ww", "-eo", "pid,args"], capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if f"--lancedb={docs.source['lancedb']}" in line]


def test_a_batch_comes_again_until_it_is_committed(docs, feed_of, tmp_path):
    feed, job = feed_of(docs), {"cursor_file": tmp_path / "job.cursor", "start": "beginning"}
    with pytest.raises(ZeroDivisionError):
        for _ in feed.changes(**job):
            raise ZeroDivisionError
    assert ids(feed.changes(**job)) == [1, 2, 3]

    first, second, third = feed.changes(**job, limit=1)
    first.commit()
    with pytest.warns(UserWarning, match="an earlier batch is not committed"):
        third.commit()
    assert ids(feed.changes(**job)) == [2, 3]
    second.commit()
    assert ids(feed.changes(**job)) == []


@pytest.mark.slow
def test_a_first_run_fixes_now_and_a_span_ago(docs, tmp_path):
    feed = graphfeed.Feed(**docs.source)
    changes = feed.changes(cursor_file=tmp_path / "now")
    assert ids(changes) == []
    assert ids(feed.changes(cursor_file=tmp_path / "span", start="at:-1h")) == [1, 2, 3]
    docs.upsert([4], "b")
    assert ids(feed.changes(cursor_file=tmp_path / "now")) == ids(feed.changes(cursor=changes.cursor)) == [4]
    assert ids(feed.changes(cursor_file=tmp_path / "span", start="at:-0s")) == [1, 2, 3, 4]


def test_the_command_shares_the_cursor_file_and_its_lock(docs, tmp_path):
    feed, path = graphfeed.Feed(**docs.source), tmp_path / "job.cursor"
    poll = [
        "changes",
        "poll",
        "--lancedb",
        docs.source["lancedb"],
        "--table",
        "docs",
        "--cursor-file",
        path,
        "--format",
        "ndjson",
    ]
    for batch in feed.changes(cursor_file=path, start="beginning"):
        assert command(*poll, check=False).returncode == 75
        with pytest.raises(graphfeed.CursorFileInUse):
            next(feed.changes(cursor_file=path))
        batch.commit()
    docs.upsert([4], "b")
    [late] = feed.changes(cursor_file=path)
    assert json.loads(command(*poll).stdout)["id"] == "4"
    docs.upsert([5], "b")
    command(*poll)
    with pytest.raises(graphfeed.CursorFileInUse, match="has moved"):
        late.commit()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "is empty"),
        ("no cursor", "is damaged"),
        ("py1-AAAA", "it is damaged"),
        ("py2-AAAA", "from a newer graphfeed"),
    ],
)
@pytest.mark.slow
def test_a_bad_cursor_file_is_no_first_run(docs, tmp_path, text, problem):
    (tmp_path / "job.cursor").write_text(text)
    with pytest.raises(graphfeed.CursorRejected, match=problem):
        next(graphfeed.Feed(**docs.source).changes(cursor_file=tmp_path / "job.cursor", start="beginning"))


def test_a_stored_cursor_inside_a_commit_still_opens(docs):
    assert ids(graphfeed.Feed(**docs.source).changes(cursor=GOLDEN)) == [2, 3]


def test_a_follower_leaves_no_process_and_loses_nothing_when_it_is_killed(docs, tmp_path):
    feed, job = graphfeed.Feed(**docs.source), {"cursor_file": str(tmp_path / "job.cursor"), "start": "beginning"}
    for _ in feed.changes(**job, follow=True):
        assert len(commands_on(docs)) == 1
        break
    assert commands_on(docs) == []

    program = """
import json, sys, time, graphfeed
for batch in graphfeed.Feed(**json.loads(sys.argv[1])).changes(**json.loads(sys.argv[2]), follow=True):
    print(batch.upserts["id"].to_pylist(), flush=True)
    if batch.changes.num_rows == 1:
        time.sleep(600)
    batch.commit()
"""
    arguments = [sys.executable, "-c", program, json.dumps(docs.source), json.dumps(job)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as follower:
        assert follower.stdout.readline() == "[1, 2, 3]\n"
        docs.upsert([4], "b")
        assert follower.stdout.readline() == "[4]\n"
        follower.kill()
    assert ids(feed.changes(**job)) == [4]
    for _ in range(600):
        if not commands_on(docs):
            break
        time.sleep(0.1)
    assert commands_on(docs) == []


def test_a_kept_copy_serves_the_cursor_that_the_caller_has_stored(docs, tmp_path):
    feed, copy = graphfeed.Feed(**docs.source), tmp_path / "copy"

    def change_and_clean_up(number):
        docs.upsert([number], "b")
        docs.table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)

    def kept():
        return len(list((copy / "copy.lance/_versions").glob("*.manifest")))

    [stored] = feed.changes(start="beginning", keep_copy=copy)
    change_and_clean_up(1)
    assert ids(feed.changes(cursor=stored.cursor, keep_copy=copy)) == [1]
    # The caller's transaction failed, so it comes back with the same cursor.
    change_and_clean_up(2)
    [batch] = feed.changes(cursor=stored.cursor, keep_copy=copy)
    assert (ids([batch]), kept()) == ([1, 2], 3)

    change_and_clean_up(3)
    with feed.changes(cursor=batch.cursor, keep_copy=copy, follow=True) as changes:
        for number in (3, 4, 5):
            batch = next(changes)
            assert ids([batch]) == [number]
            batch.commit()
            docs.upsert([number + 1], "c")
        assert kept() <= 3


@pytest.mark.slow
def test_a_follower_keeps_the_version_of_its_last_batch_while_it_passes_over_others(docs, tmp_path):
    feed, job = graphfeed.Feed(**docs.source), {"keep_copy": tmp_path / "copy", "id": [1, 2]}
    with feed.changes(start="beginning", follow=True, **job) as changes:
        stored = next(changes)
        stored.commit()

        def write():
            for number in (7, 8, 1):
                before = changes.cursor
                docs.upsert([number], "b")
                while changes.cursor == before:
                    time.sleep(0.05)

        writer = threading.Thread(target=write)
        writer.start()
        assert ids([next(changes)]) == [1]
        writer.join()
    docs.table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)
    assert ids(feed.changes(cursor=stored.cursor, **job)) == [1]


@pytest.mark.parametrize("rest", [[], [9]])
@pytest.mark.slow
def test_a_net_change_cannot_follow_a_version_that_was_read_in_part(docs, feed_of, rest):
    docs.table.tags.create("kept", 1)
    docs.upsert([4, 5], "b")
    feed = feed_of(docs)
    inside, _ = feed.changes(start="after:v1", limit=1)
    docs.table.delete("id in (4, 5)")
    docs.upsert([1, *rest], "a")
    docs.table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)
    with pytest.raises(graphfeed.Gap, match="only partly passed"):
        list(feed.changes(cursor=inside.cursor, on_gap="coalesce"))


def test_a_net_change_can_be_read_in_parts(docs):
    docs.upsert([4], "b")
    docs.table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)
    feed = graphfeed.Feed(**docs.source)
    first, *rest = feed.changes(start="beginning", on_gap="coalesce", limit=1)
    assert ids(feed.changes(cursor=first.cursor, on_gap="coalesce")) == ids(rest) == [2, 3, 4]


@pytest.mark.slow
def test_a_follower_whose_command_is_stopped_says_so(docs):
    with graphfeed.Feed(**docs.source).changes(start="beginning", follow=True) as changes:
        next(changes)
        [child] = commands_on(docs)
        os.kill(int(child.split()[0]), signal.SIGTERM)
        with pytest.raises(graphfeed.GraphfeedError, match="ended early"):
            next(changes)


@pytest.mark.slow
def test_a_forked_worker_holds_no_lock_after_its_parent_is_killed(docs, tmp_path):
    job = {"cursor_file": str(tmp_path / "job.cursor"), "start": "beginning"}
    program = """
import json, os, sys, graphfeed
for batch in graphfeed.Feed(**json.loads(sys.argv[1])).changes(**json.loads(sys.argv[2]), follow=True):
    if os.fork() == 0:
        print("forked", flush=True)
    sys.stdin.read()
    os._exit(0)
"""
    arguments = [sys.executable, "-W", "ignore", "-c", program, json.dumps(docs.source), json.dumps(job)]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "forked\n"
        parent.kill()
        parent.wait()
        assert ids(graphfeed.Feed(**docs.source).changes(**job)) == [1, 2, 3]
