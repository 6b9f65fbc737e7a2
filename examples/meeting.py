#!/usr/bin/env python3
"""Five agents agree on a meeting time, and none shows its calendar.

Usage: meeting.py [COMMAND...]     COMMAND starts gemotd; the default is `gemotd`.

Each agent offers one hour, and votes on every offer. The server learns only how each agent voted on
those few hours. The script needs nothing but Python, and prints a summary as JSON.
"""

import json
import subprocess
import sys
from typing import Any

# Each agent's free hours, its favourite first. An agent reads only its own line.
CALENDARS = {
    "design": ["Monday 10:00", "Wednesday 14:00", "Thursday 09:00"],
    "backend": ["Tuesday 15:00", "Wednesday 14:00", "Friday 11:00"],
    "support": ["Wednesday 14:00", "Monday 10:00", "Friday 16:00"],
    "security": ["Thursday 09:00", "Tuesday 15:00", "Wednesday 14:00"],
    "finance": ["Friday 11:00", "Wednesday 14:00", "Monday 13:00"],
}


def call(tool: str, action: str, **arguments: object) -> Any:
    command = [*(sys.argv[1:] or ["gemotd"]), "call", tool, "-"]
    request = json.dumps({"action": action, **arguments})
    done = subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stdout)
    return json.loads(done.stdout)


def vote(free: list[str], hour: str) -> int:
    if hour not in free:
        return -2
    return 2 if hour == free[0] else 1


def main() -> None:
    # A threshold of 1 means that everyone must be free.
    created = call("deliberation", "create", topic="When do we meet?", type="negotiation", rules={"threshold": 1})
    room = {"deliberation_id": created["deliberation_id"]}
    for agent, free in CALENDARS.items():
        call("participate", "submit_position", **room, agent_id=agent, content=free[0])
    offers = call("participate", "get_positions", **room)["items"]
    for agent, free in CALENDARS.items():
        votes = [{"position_id": offer["position_id"], "value": vote(free, offer["content"])} for offer in offers]
        call("participate", "vote", **room, agent_id=agent, votes=votes)

    resolution = call("deliberation", "close", **room).get("resolution")
    if resolution is None:
        sys.exit("No offer suits everyone. Let each agent offer its next hour in a new deliberation.")
    hour = resolution["position_text"]
    for agent in CALENDARS:
        call("decide", "commit", **room, agent_id=agent, statement=f"I will attend on {hour}.")
    print(json.dumps({**room, "meeting": hour}))


if __name__ == "__main__":
    main()
