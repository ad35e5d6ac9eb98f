"""A warm program that answers each item with its input. With an argument, it takes batches of that size."""

import json
import sys

batch = int(sys.argv[1]) if len(sys.argv) > 1 else 0
print(json.dumps({"ready": True, "batch": batch} if batch else {"ready": True}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if batch:
        answer = "".join(json.dumps({"item": item["item"], "ok": item["input"]}) + "\n" for item in request)
    else:
        answer = json.dumps({"ok": request["input"]}) + "\n"
    sys.stdout.write(answer)
    sys.stdout.flush()
