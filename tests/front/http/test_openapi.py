import json
import re

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from spamd.front.http import api
from spamd.front.http.assets import FILES
from tests.support.samples import sample

DESCRIPTION = json.loads(FILES["openapi.json"])
EXAMPLES = {"user": "ann", "entry": "example.org", "q": "example", "site": 0, "offset": 0, "limit": 5}
EXAMPLES |= {"action": "allow", "recipient": "ann", "domain": "example.org", "month": "2026-11"}
EXAMPLES |= dict.fromkeys(["explain", "personal", "unauthenticated"], 1)


def test_the_description_is_valid_openapi():
    validate(DESCRIPTION)
    assert re.fullmatch(r"3\.1\.\d+", DESCRIPTION["openapi"])


def test_it_lists_exactly_the_routes_and_which_need_the_token():
    described = {
        (method.upper(), path, operation.get("security") == [])
        for path, methods in DESCRIPTION["paths"].items()
        for method, operation in methods.items()
    }
    assert described == {(route.method, route.path, route.public) for route in api.ROUTES}


async def test_real_answers_are_the_described_ones(web):
    assert await web.ok("/openapi.json") == DESCRIPTION
    message = sample("spam")
    identity = (await web.ok("/v1/classify", message))["id"]
    cases = [(identity, message, web.bearer), ("1" * 32, b"", web.bearer), (identity, message, {})]
    for route in api.ROUTES:
        operation = DESCRIPTION["paths"][route.path][route.method.lower()]
        described, statuses = operation["responses"], set()
        names = [
            each["name"] for each in map(_resolve, operation.get("parameters", [])) if each["in"] == "query"
        ]
        query = "&".join(f"{name}={EXAMPLES[name]}" for name in names if name in EXAMPLES)
        for id, body, headers in cases:
            response = await web.call(route.method, f"{route.path.format(id=id)}?{query}", body, headers)
            statuses.add(response.status)
            schema = _resolve(
                _resolve(described[str(response.status)])["content"][response.content_type]["schema"]
            )
            closed = {
                "additionalProperties": "properties" not in schema,
                "components": DESCRIPTION["components"],
            }
            Draft202012Validator(schema | closed).validate(response.answer)
        assert 200 in statuses, route.path


def _resolve(node):
    if "$ref" not in node:
        return node
    kind, name = node["$ref"].split("/")[-2:]
    return DESCRIPTION["components"][kind][name]
