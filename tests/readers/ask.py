import json
import subprocess

from sim.machine import build_dir


def ask(question, items, against=()):
    """Maps each item to the answer that ask_readers.cpp gives for it."""
    items = [str(item) for item in items]
    text = json.dumps({"items": items, "against": list(against)})
    answers = subprocess.check_output([build_dir() / "tests/ask_readers", question], input=text, text=True)
    return dict(zip(items, json.loads(answers), strict=True))
