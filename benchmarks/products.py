"""How to start Turn Studio and each of its peers, and ask what their own pages ask."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

import httpx

PORT = 8765
BASE = f"http://127.0.0.1:{PORT}"
PATIENCE_S = 900


class Product:
    """How to start one product and ask it the questions that its own pages ask."""

    health = "/healthz"
    list_page: tuple[str, str]  # path, and a selector that shows once the data is drawn

    def __init__(self, command: str, home: Path) -> None:
        self.command, self.home = shlex.split(command), home
        self.log = home.with_suffix(".log")
        self.http = httpx.Client(base_url=BASE, timeout=PATIENCE_S, trust_env=False)

    def launch(self) -> tuple[list[str], dict[str, str]]:
        raise NotImplementedError

    def prepare(self) -> None:
        """Runs once, after the first start."""

    def sign_in_link(self) -> str | None:
        return None

    def stored_spans(self) -> int:
        raise NotImplementedError

    def newest(self, failed: bool = False, text: str = "") -> list[Any]:
        raise NotImplementedError

    def turn_page(self, trace_id: str) -> tuple[str, str]:
        raise NotImplementedError

    def ask(self, method: str, path: str, **arguments: Any) -> Any:
        return self.http.request(method, path, **arguments).raise_for_status().json()


class Studio(Product):
    list_page = ("/", "[data-turn]")

    def launch(self) -> tuple[list[str], dict[str, str]]:
        return ["serve", "--port", str(PORT)], {"STUDIO_HOME": str(self.home), "BROWSER": "true"}

    def prepare(self) -> None:
        token = subprocess.check_output(
            [*self.command, "token", "bench", "--role", "admin"],
            env=os.environ | self.launch()[1],
            text=True,
        )
        self.http.headers["authorization"] = f"Bearer {token.strip()}"

    def sign_in_link(self) -> str | None:
        return str(re.findall(r"http://\S+/sign-in\S+", self.log.read_text())[-1])

    def stored_spans(self) -> int:
        counts = self.ask("GET", "/api/v1/stats")
        return int(counts["turns"] + counts["steps"] + counts["tool_calls"])

    def newest(self, failed: bool = False, text: str = "") -> list[Any]:
        query = {"limit": 50, "outcome": "failed" if failed else "", "q": text}
        asked = {key: value for key, value in query.items() if value}
        return list(self.ask("GET", "/api/v1/turns", params=asked)["items"])

    def turn_page(self, trace_id: str) -> tuple[str, str]:
        return f"/turns/{self.newest(text=trace_id)[0]['id']}", "[data-step]"


class Phoenix(Product):
    project = "UHJvamVjdDox"
    list_page = (f"/projects/{project}/spans", "tbody tr a")

    def launch(self) -> tuple[list[str], dict[str, str]]:
        return ["serve"], {
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(PORT),
            "PHOENIX_WORKING_DIR": str(self.home),
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PHOENIX_AGENTS_DISABLE_WEB_ACCESS": "true",
            "FASTMCP_CHECK_FOR_UPDATES": "off",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }

    def _project(self, fields: str) -> Any:
        query = f'{{node(id:"{self.project}"){{... on Project{{{fields}}}}}}}'
        return self.ask("POST", "/graphql", json={"query": query})["data"]["node"]

    def stored_spans(self) -> int:
        return int(self._project("recordCount")["recordCount"])

    def newest(self, failed: bool = False, text: str = "") -> list[Any]:
        where = "parent_id is None" + (" and status_code == 'ERROR'" if failed else "")
        if text:
            where = f"'{text}' in input.value or '{text}' in output.value"
        found = self._project(
            f'spans(first:50,sort:{{col:startTime,dir:desc}},filterCondition:"{where}")'
            "{edges{node{id name statusCode startTime latencyMs cumulativeTokenCountTotal"
            " input{truncatedValue} output{truncatedValue}}}}"
        )
        return list(found["spans"]["edges"])

    def turn_page(self, trace_id: str) -> tuple[str, str]:
        return f"/projects/{self.project}/traces/{trace_id}", "[data-testid=span-header-row]"


class MLflow(Product):
    health = "/health"
    list_page = ("/#/experiments/1/traces", '[aria-label^="Open trace tr-"]')

    def launch(self) -> tuple[list[str], dict[str, str]]:
        store = f"sqlite:///{self.home}/mlflow.db"
        return ["server", "--backend-store-uri", store, "--port", str(PORT), "--workers", "1"], {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }

    def prepare(self) -> None:
        tags = [{"key": "mlflow.experimentKind", "value": "genai_development"}]
        self.ask("POST", "/api/2.0/mlflow/experiments/create", json={"name": "b", "tags": tags})
        self.http.headers["x-mlflow-experiment-id"] = "1"

    def stored_spans(self) -> int:
        body = {
            "experiment_ids": ["1"],
            "view_type": "SPANS",
            "metric_name": "span_count",
            "aggregations": [{"aggregation_type": "COUNT"}],
        }
        found = self.ask("POST", "/ajax-api/3.0/mlflow/traces/metrics", json=body)
        return int(sum(point["values"]["COUNT"] for point in found.get("data_points", [])))

    def newest(self, failed: bool = False, text: str = "") -> list[Any]:
        where = f"trace.text ILIKE '%{text}%'" if text else ""
        body = {
            "locations": [
                {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "1"}}
            ],
            "max_results": 50,
            "order_by": ["timestamp DESC"],
            "filter": "attributes.status = 'ERROR'" if failed else where,
        }
        found = self.ask("POST", "/ajax-api/3.0/mlflow/traces/search", json=body)
        return list(found.get("traces", []))

    def turn_page(self, trace_id: str) -> tuple[str, str]:
        path = f"/#/experiments/1/traces?traceId=tr-{trace_id}"
        return path, '[data-testid^="timeline-tree-node-"]'
