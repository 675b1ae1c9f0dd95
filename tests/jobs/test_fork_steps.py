import pytest

from tests.records import answered, send
from turns.examples.ops import APP
from turns.jobs.forks.plan import plan
from turns.models import Turn
from turns.runner.endings import Refused


@pytest.mark.parametrize("step", [-1, 0, 99])
def test_a_step_that_the_turn_lacks_is_refused(project, step):
    (id,) = send(project, answered()).turns
    with pytest.raises(Refused, match=f"there is no step {step}; .* from step 1 to"):
        plan(APP, Turn.objects.get(id=id), step)
