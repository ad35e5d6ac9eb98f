"""A warm program that logs what it was given and what it was promised, for the chaos test."""

import json
import os
import sys
import time

log = os.open("attempts.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def send(message: dict[str, object]) -> None:
    print(json.dumps(message), flush=True)


send({"ready": True})
while line := sys.stdin.readline():
    item = json.loads(line)
    name = f"{item['job']} {item['item']} {item['fence']}"
    if item["item"] % 100 == 0 and item["checkpoint"] is None:
        os.write(log, f"afresh {name}\n".encode())
        send({"checkpoint": "half"})
        if json.loads(sys.stdin.readline()).get("saved"):
            os.write(log, f"saved {name}\n".encode())
        time.sleep(0.05)
    send({"ok": name})
