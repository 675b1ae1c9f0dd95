from django.apps import AppConfig


class TurnsConfig(AppConfig):
    name = "turns"

    def ready(self) -> None:
        from turns.live import hints
        from turns.store.seals import committed

        committed.connect(hints.on_commit)
