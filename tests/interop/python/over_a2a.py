"""Holds a deliberation through the official A2A client, and prints what is needed to verify it.

Usage: over_a2a.py VERSION http URL           (the token is in GEMOT_TOKEN)
"""

import asyncio
import json
import os
import sys
from typing import Any

import httpx2
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers.proto_helpers import get_data_parts, get_message_text, new_data_message, new_text_message
from a2a.types import GetTaskRequest, Message, Role, SendMessageRequest
from a2a.utils.errors import TaskNotFoundError

CAMPS = {"ada": 2, "bo": 2, "cy": 2, "di": -2, "eve": -2, "fay": -2}
SEND_METHODS = {"1.0": "SendMessage", "0.3": "message/send"}


async def deliberate(http: httpx2.AsyncClient, version: str, url: str) -> dict[str, Any]:
    card = await A2ACardResolver(http, url).get_agent_card()
    assert card.security_schemes["bearer"].http_auth_security_scheme.scheme == "bearer", card
    if version == "0.3":
        # Given both, the client picks 1.0.
        del card.supported_interfaces[0]
    client = await create_client(card, ClientConfig(httpx_client=http))

    async def send(message: Message) -> Message:
        (answer,) = [answer async for answer in client.send_message(SendMessageRequest(message=message))]
        assert answer.message.role == Role.ROLE_AGENT, answer
        return answer.message

    async def attempt(tool: str, action: str, **arguments: object) -> Any:
        data = {"tool": tool, "arguments": {"action": action, **arguments}}
        (result,) = get_data_parts((await send(new_data_message(data, role=Role.ROLE_USER))).parts)
        return result

    async def call(tool: str, action: str, **arguments: object) -> Any:
        result = await attempt(tool, action, **arguments)
        assert "error" not in result, result
        return result

    advice = get_message_text(await send(new_text_message("What can you do?", role=Role.ROLE_USER)))
    assert '{"tool":"deliberation"' in advice, advice
    try:
        await client.get_task(GetTaskRequest(id="none"))
        raise AssertionError("a task that never was has been found")
    except TaskNotFoundError:
        pass

    created = await call("deliberation", "create", topic="How often do we ship?", ref="release-policy")
    here = {"deliberation_id": created["deliberation_id"]}
    positions = [
        (await call("participate", "submit_position", **here, agent_id=agent, content=content))["position_id"]
        for agent, content in [("ada", "Ship daily"), ("di", "Ship monthly"), ("bo", "Ship weekly")]
    ]
    for agent, lean in CAMPS.items():
        votes = [{"position_id": id, "value": value} for id, value in zip(positions, [lean, -lean, 2], strict=True)]
        voted = await call("participate", "vote", **here, agent_id=agent, votes=votes)
    analysis = await call("analyze", "run", **here, wait_seconds=30)
    groups = sorted(sorted(group["agent_ids"]) for group in analysis["clusters"])
    assert groups == [["ada", "bo", "cy"], ["di", "eve", "fay"]], groups
    await call("deliberation", "close", **here)
    late = await attempt("participate", "vote", **here, agent_id="fay", position_id=positions[0], value=1)
    assert late["error"]["code"] == "deliberation_closed", late

    # The text part keeps whole numbers whole, which a receipt needs.
    ask = json.dumps({"tool": "admin", "action": "get_receipt", **here})
    return {
        "receipt": json.loads(get_message_text(await send(new_text_message(ask, role=Role.ROLE_USER)))),
        "key": (await call("admin", "replica_pubkey"))["public_key_hex"],
        "last_vote": voted["attestation_id"],
    }


async def main(version: str, _transport: str, url: str) -> None:
    methods = set()

    async def note(request: httpx2.Request) -> None:
        if request.method == "POST":
            methods.add(json.loads(request.content)["method"])

    headers = {"Authorization": f"Bearer {os.environ['GEMOT_TOKEN']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60, event_hooks={"request": [note]}) as http:
        kept = await deliberate(http, version, url.removesuffix("/mcp"))
    assert methods & set(SEND_METHODS.values()) == {SEND_METHODS[version]}, methods
    print(json.dumps(kept))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
