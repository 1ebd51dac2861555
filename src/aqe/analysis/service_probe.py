"""A child process that checks a running service with Schemathesis, and prints a line of JSON for each operation."""

import json
import sys
from typing import Any

import hypothesis
import requests
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

REQUEST_SECONDS = 10
CHECKS: list[Any] = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


def probe(operation: Any, session: requests.Session, job: dict[str, Any]) -> dict[str, Any]:
    failures: dict[str, str] = {}
    statuses: set[int] = set()

    @hypothesis.seed(job["seed"])
    @hypothesis.settings(
        max_examples=job["examples"],
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy())
    def send(case: Any) -> None:
        if "No answer" in failures:
            return
        options = {"headers": job["headers"], "timeout": REQUEST_SECONDS, "allow_redirects": False}
        try:
            response = case.call(job["url"], session, **options)
            statuses.add(response.status_code)
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as group:
            for failure in group.exceptions:
                detail = failure.message.strip().partition("\n")[0][:200]
                failures.setdefault(failure.title, f"{detail} Repeat it with: {case.as_curl_command()[:500]}".strip())
        except requests.RequestException as error:
            failures["No answer"] = type(error).__name__

    send()
    return {"failures": failures, "statuses": sorted(statuses)}


def main() -> None:
    job = json.load(sys.stdin)
    schema = schemathesis.openapi.from_dict(job["document"])
    with requests.Session() as session:
        session.trust_env = False  # A proxy is another host, and .netrc holds passwords.
        for method, path in job["operations"]:
            try:
                row = probe(schema[path][method], session, job)
            except Exception as error:  # One operation that cannot be generated must not hide the rest.
                row = {"problem": f"{type(error).__name__}: {str(error)[:200]}"}
            print(json.dumps(row))


if __name__ == "__main__":
    main()
