"""The project at a glance."""

from aqe.app import App
from aqe.handlers.operation import operation
from aqe.models import Request
from aqe.models.overview import Flaky, Overview, ReviewedTask
from aqe.runner.control import Control

LISTED = 20


@operation("project_overview", read_only=True, tool=False)
def overview(app: App, request: Request, control: Control) -> Overview:
    """The latest tasks with what each reused, and the tests that are known to be flaky."""
    from aqe.storage import memories
    from aqe.storage.episodes import recent_episodes
    from aqe.storage.evidence import list_flaky_tests

    with app.database.read() as connection:
        episodes = recent_episodes(connection, app.settings.project_key, None, LISTED)
        used = memories.resolve(connection, {key for episode in episodes for key in episode.metadata["patternsUsed"]})
        flaky = list_flaky_tests(connection, app.settings.project_key)
    tasks = []
    for episode in episodes:
        patterns = [used[key].heading for key in episode.metadata["patternsUsed"] if key in used]
        tasks.append(ReviewedTask.model_validate({**vars(episode), "reused": [*episode.metadata["reused"], *patterns]}))
    return Overview(
        project=app.settings.project.name,
        database=app.database.name,
        tasks=tasks,
        flaky_tests=[Flaky.model_validate(test) for test in flaky[:LISTED]],
        flaky_total=len(flaky),
    )
