"""Reads a source through a graphfeed server."""

import http.client
import json
import re
import time
import urllib.error
import urllib.parse
import urllib.request
import warnings
from collections.abc import Generator

import pyarrow as pa

from ._errors import GraphfeedError, Unavailable, bad_request, error_of
from ._pages import Options, Page, read_page

_STREAMS = "application/vnd.graphfeed.arrow-streams"
_WAIT_SECONDS = 25
_SILENCE_SECONDS = 300
_LONGEST_PAUSE_SECONDS = 30
_PAGE_CHANGES = 8192


class Server:
    def __init__(self, url: str, graph: str, token: str | None) -> None:
        try:
            parts = urllib.parse.urlsplit(url)
            is_usable = parts.scheme in ("http", "https") and parts.port != 0 and (parts.hostname or "").encode("idna")
        except ValueError:
            is_usable = False
        # Neither message repeats what it refuses, which may hold a secret.
        if not is_usable or "@" in parts.netloc or parts.query or not re.fullmatch(r"[!-~]*", parts.path):
            raise bad_request("server must be an address such as https://feed.example.com, without a login or a query")
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise bad_request("a token may contain only visible ASCII characters")
        self._origin = f"{parts.scheme}://{parts.netloc}"
        self._base = f"{self._origin}{parts.path.rstrip('/')}/graphs/{urllib.parse.quote(graph, safe='')}"
        self._token = token

    def changes(self, options: Options, follow: bool) -> Generator[Page, None, None]:
        query = dict(options)
        while True:
            page = self._patiently("/changes", query) if follow else self._get("/changes", query)
            yield page
            if page.caught_up and (not follow or options.get("until") is not None):
                return
            token = page.next_page_token
            wait = _WAIT_SECONDS if page.caught_up else None
            query.update(start=None, cursor=None if token else page.cursor, page_token=token, wait=wait)

    def diff(self, options: Options) -> Generator[Page, None, None]:
        token = None
        while True:
            page = self._get("/diff", {**options, "page_token": token})
            yield page
            token = page.next_page_token
            if token is None:
                return

    def _patiently(self, path: str, options: Options) -> Page:
        pause = 0.25
        while True:
            try:
                return self._get(path, options)
            except Unavailable as error:
                warnings.warn(f"{error}; trying again", stacklevel=2)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _get(self, path: str, options: Options) -> Page:
        query = {"limit": _PAGE_CHANGES} | {name: value for name, value in options.items() if value is not None}
        url = f"{self._base}{path}?{urllib.parse.urlencode(query, doseq=True)}"
        request = urllib.request.Request(url, headers={"Accept": _STREAMS, "Omnigraph-Http-Api": "0.14"})
        if self._token is not None:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as answer:
                if answer.headers.get_content_type() != _STREAMS:
                    raise self._stranger("does not send Arrow. It has to be a graphfeed of this version or a later one")
                return read_page(pa.BufferReader(answer.read()))
        except urllib.error.HTTPError as refusal:
            with refusal:
                raise self._refusal(refusal) from None
        except (OSError, http.client.HTTPException, pa.ArrowException) as error:
            raise self._unavailable(str(error)) from error

    def _refusal(self, refusal: urllib.error.HTTPError) -> GraphfeedError:
        try:
            return error_of(json.load(refusal), "server")
        except (ValueError, LookupError, AttributeError, OSError, http.client.HTTPException):
            if refusal.code in (429, 502, 503, 504):
                return self._unavailable(f"it answered {refusal.code}")
            return self._stranger(f"answered {refusal.code}, and not as graphfeed does. Check the address")

    def _unavailable(self, cause: str) -> Unavailable:
        details = {"code": "service_unavailable", "remedy": {"action": "retry"}}
        return Unavailable(f"the server at {self._origin} cannot be reached: {cause}", details)

    def _stranger(self, problem: str) -> GraphfeedError:
        return GraphfeedError(f"the server at {self._origin} {problem}", {"code": "api_contract_mismatch"})
