"""Compact views of whole turns, for assertions."""


def list_outcomes(turns):
    return [(turn["input"], turn["outcome"], turn["output"]) for turn in turns]


def list_calls(turn):
    return [(call["name"], call["status"]) for call in turn["tool_calls"]]


def get_usage(turn):
    return len(turn["steps"]), turn["input_tokens"], turn["output_tokens"]
