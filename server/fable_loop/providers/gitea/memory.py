"""What is stored of a wait on Gitea."""

from pydantic.json_schema import SkipJsonSchema

from fable_loop.core.targets.ci import CiTarget
from fable_loop.providers.forge.memory import ForgeMemory


class GiteaTarget(CiTarget):
    # Then `run_id` is the number in a link, which need not be the API's id.
    run_is_linked: SkipJsonSchema[bool] = False


class GiteaMemory(ForgeMemory):
    # The API's id for the run that the target names.
    run_id: int = 0
    # The most items that the server puts on a page; 0 if it does not say.
    page_size: int | None = None
    # By head.
    unmergeable_since: dict[str, float] = {}
