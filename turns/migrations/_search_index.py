"""The index on passages. SQLite drops these triggers if a later migration remakes that table."""

from typing import Any

STATEMENTS = {
    "sqlite": [
        "CREATE VIRTUAL TABLE turns_passage_index USING fts5(words, content=turns_passage,"
        " content_rowid=id, tokenize=ascii, detail=none, columnsize=0)",
        "CREATE TRIGGER passage_added AFTER INSERT ON turns_passage BEGIN"
        " INSERT INTO turns_passage_index (rowid, words) VALUES (new.id, new.words); END",
        "CREATE TRIGGER passage_removed AFTER DELETE ON turns_passage BEGIN"
        " INSERT INTO turns_passage_index (turns_passage_index, rowid, words)"
        " VALUES ('delete', old.id, old.words); END",
    ],
    "postgresql": [
        "CREATE INDEX passage_by_word ON turns_passage USING gin (string_to_array(words, ' '))",
    ],
}


def add(apps: Any, editor: Any) -> None:
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)
