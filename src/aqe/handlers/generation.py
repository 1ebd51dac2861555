"""Writing tests."""

from aqe.app import App
from aqe.handlers.operation import operation
from aqe.models.generation import Generated, GenerateRequest
from aqe.runner.control import Control


@operation("test_generate", executes=True)
def generate(app: App, request: GenerateRequest, control: Control) -> Generated:
    """Write unit tests for a source file by running it, and verify them with the project's runner. Reports measured
    coverage, mutation score and suspected bugs. To reach what `uncovered` lists, call again with `candidates`.
    """
    from aqe.agents.types.test_generator import AGENT

    return app.registry.run(AGENT, request, control, agent=request.agent_id)
