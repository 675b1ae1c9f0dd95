from tests.jobs.conftest import crew, running_crew

__all__ = ["crew", "running_crew"]
