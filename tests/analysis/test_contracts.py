import json

import pytest

from aqe.analysis.documents import parse_document
from aqe.errors import InputError
from tests.analysis.manual import run_example

API = """
openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /health:
    get:
      responses: {200: {description: Up}, 302: {description: Moved}}
  /items/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
    get:
      parameters: [{name: size, in: query, schema: {type: string, enum: [s, m]}}]
      responses:
        200:
          description: An item
          content: {application/json: {schema: {$ref: "#/components/schemas/Item"}}}
    delete:
      responses: {204: {description: Gone}}
components:
  schemas:
    Item:
      type: object
      required: [price]
      properties:
        price: {type: number}
        code: {anyOf: [{type: string}, {type: integer}]}
        parts: {type: array, items: {$ref: "#/components/schemas/Item"}}
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[s, m]", "[s]", [("enum-changed", 9)]),
        ("[s, m]", "[s, m, l]", []),
        ("in: query,", "in: query, required: true,", [("now-required", 9)]),
        ("{type: number}", "{type: string}", [("type-changed", 9)]),
        ("{type: number}", "{type: integer}", []),
        ("required: [price]", "required: []", [("now-optional", 9)]),
        ("{type: integer}]", "{type: boolean}]", [("type-changed", 9)]),
        ("[{type: string}, {type: integer}]", "[{type: integer}, {type: string}]", []),
        ("/health", "/status", [("operation-removed", 1)]),
        ("{id}:\n    parameters: [{name: id", "{key}:\n    parameters: [{name: key", []),
    ],
)
def test_only_changes_that_break_a_client_are_reported(repo, old, new, expected):
    repo.write({"old.yaml": API, "new.yaml": API.replace(old, new)})
    found = repo.run("api-contract-validator", document="new.yaml", previous="old.yaml")["findings"]
    assert [(finding["rule"], finding["line"]) for finding in found] == expected


def test_the_example(repo):
    repo.commit({"openapi.yaml": API})
    repo.edit("openapi.yaml", "[s, m]", "[s]")
    assert run_example("api-contract-validator") == 1


def test_a_service_is_checked_and_what_failed_goes_first(repo, serve):
    price, seen = ["free"], set()
    elsewhere = serve(lambda request: seen.add("redirected") or (200, {}, ""))

    def answer(request):
        seen.add(request.command)
        if request.path == "/health":
            return 302, {"Location": elsewhere}, ""
        return 200, {"Content-Type": "application/json"}, json.dumps({"price": price[0]})

    repo.write({"api.yaml": API})
    arguments = {"document": "api.yaml", "url": serve(answer), "examples": 3}
    first = repo.run("api-contract-validator", **arguments)
    assert [(f["rule"], f["line"]) for f in first["findings"]] == [("response-violates-schema", 9)], first
    assert first["tried"] == ["GET /health", "GET /items/{id}"] and seen == {"GET"}
    price[0] = 5
    second = repo.run("api-contract-validator", **arguments)
    assert second["ok"] and second["tried"] == first["tried"][::-1]


def test_other_hosts_and_outside_references_are_refused(repo, serve):
    seen = []
    url = serve(lambda request: seen.append(request.path) or (200, {}, ""))
    repo.write({"api.yaml": API, "split.yaml": API.replace("#/components", f"{url}/#/components")})
    assert "not a loopback address" in repo.refusal(
        "api-contract-validator", document="api.yaml", url=url.replace("127.0.0.1", "shop.localhost")
    )
    assert "refers to another file" in repo.refusal("api-contract-validator", document="split.yaml", url=url)
    assert not seen


def test_yaml_is_read_as_its_json_twin_and_deep_nesting_is_refused():
    text = "a: [NO, on, 12:30, 010, 2024-01-01, 1e3, -2, 0.5, true, ~]\nb: &b {c: }\nd: {<<: *b}"
    scalars = ["NO", "on", "12:30", "010", "2024-01-01", 1000, -2, 0.5, True, None]
    assert parse_document(text, "a.yaml") == {"a": scalars, "b": {"c": None}, "d": {"c": None}}
    with pytest.raises(InputError, match="nested more than"):
        parse_document("a:\n" + "- " * 200_000, "a.yaml")
