"""Holds a two-round deliberation through the official Python client, and prints what is needed to verify it.

Usage: deliberate.py PROTOCOL stdio COMMAND...
       deliberate.py PROTOCOL http URL           (the token is in GEMOT_TOKEN)
node/deliberation.mjs tells the same story.
"""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth
from mcp.types import CallToolResult, TextContent

FAST = ["ada", "bo", "cy"]
CAREFUL = ["di", "eve", "fay"]
DAILY, MONTHLY, WEEKLY = "Ship daily", "Ship monthly", "Ship weekly"


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"expected {expected!r}, got {actual!r}")


def text_of(result: CallToolResult) -> str:
    (block,) = result.content
    assert isinstance(block, TextContent), block
    return block.text


async def call(client: Client, tool: str, action: str, **arguments: object) -> Any:
    """Return the structured result of a call that must succeed, once its text block is seen to say the same."""
    result = await client.call_tool(tool, {"action": action, **arguments})
    text, structured = text_of(result), result.structured_content
    assert not result.is_error, text
    if action == "vote":
        expect(text, structured["status"])
    elif action == "get_positions":
        expect(json.loads(text), structured["items"])
    else:
        expect(json.loads(text), structured)
    return structured


async def expect_refusal(client: Client, code: str, action: str, **arguments: object) -> None:
    result = await client.call_tool("participate", {"action": action, **arguments})
    expect(result.is_error, True)
    error = result.structured_content["error"]
    expect(sorted(error), ["code", "message", "remediation"])
    expect(error["code"], code)
    assert error["message"] and error["remediation"], error
    assert error["message"] in text_of(result), result


async def deliberate(client: Client) -> dict[str, Any]:
    tools = {tool.name for tool in (await client.list_tools()).tools}
    assert tools >= {"deliberation", "participate", "analyze", "admin"}, tools

    created = await call(client, "deliberation", "create", topic="How often do we ship?", ref="release-policy")
    here = {"deliberation_id": created["deliberation_id"]}

    async def vote(agent: str, values: dict[str, int]) -> Any:
        positions = (await call(client, "participate", "get_positions", **here))["items"]
        ids = {position["content"]: position["position_id"] for position in positions}
        votes = [{"position_id": ids[content], "value": value} for content, value in values.items()]
        reply = await call(client, "participate", "vote", **here, agent_id=agent, votes=votes)
        expect(reply["count"], len(values))
        return reply["attestation_id"]

    # Round 1: two camps that share nothing.
    for agent, content in [("ada", DAILY), ("di", MONTHLY)]:
        await call(client, "participate", "submit_position", **here, agent_id=agent, content=content)
    for agent in FAST:
        await vote(agent, {DAILY: 2, MONTHLY: -2})
    for agent in CAREFUL:
        await vote(agent, {DAILY: -2, MONTHLY: 2})
    first = await call(client, "analyze", "run", **here, wait_seconds=30)
    expect((first["round_number"], first["engine"], first["vote_count"]), (1, "votes", 12))
    expect(sorted(sorted(group["agent_ids"]) for group in first["clusters"]), [FAST, CAREFUL])
    sides = {crux["crux_claim"]: (crux["agree_agents"], crux["disagree_agents"]) for crux in first["cruxes"]}
    expect(sides[DAILY], (FAST, CAREFUL))
    expect(sides[MONTHLY], (CAREFUL, FAST))
    expect(first["consensus_statements"], [])

    # Round 2: an agent must read its context before it offers the compromise.
    compromise = {**here, "agent_id": "ada", "content": WEEKLY}
    await expect_refusal(client, "context_required", "submit_position", **compromise)
    context = await call(client, "participate", "get_context", **here, agent_id="ada")
    expect(sorted(context["nearest_allies"]), ["bo", "cy"])
    expect(sorted(context["biggest_disagreements_with"]), CAREFUL)
    weekly = await call(client, "participate", "submit_position", **compromise)
    attestations = [await vote(agent, {WEEKLY: 2}) for agent in FAST + CAREFUL]
    second = await call(client, "analyze", "run", **here, wait_seconds=30)
    expect((second["round_number"], second["vote_count"]), (2, 18))
    expect(second["consensus_statements"][0]["content"], WEEKLY)

    closed = await call(client, "deliberation", "close", **here)
    resolution = closed["resolution"]
    expect((closed["status"], resolution["position_text"], resolution["approval"]), ("closed", WEEKLY, 1))
    late_vote = {**here, "agent_id": "fay", "position_id": weekly["position_id"], "value": -2}
    await expect_refusal(client, "deliberation_closed", "vote", **late_vote)

    return {
        "receipt": await call(client, "admin", "get_receipt", **here),
        "key": (await call(client, "admin", "replica_pubkey"))["public_key_hex"],
        "last_vote": attestations[-1],
    }


async def main(protocol: str, transport: str, target: str, *arguments: str) -> None:
    # "auto" asks the server what it speaks, as a user's client does; a pinned version would skip that step.
    mode = "auto" if protocol >= "2026-07-28" else "legacy"
    if transport == "stdio":
        client = Client(StdioServerParameters(command=target, args=list(arguments)), mode=mode)
    else:
        client = Client(target, auth=BearerAuth(os.environ["GEMOT_TOKEN"]), mode=mode)
    async with client:
        expect(client.protocol_version, protocol)
        expect(client.server_info and client.server_info.name, "gemotd")
        assert "deliberation create" in (client.instructions or ""), client.instructions
        print(json.dumps(await deliberate(client)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
