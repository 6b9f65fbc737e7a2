// A two-round deliberation for either TypeScript client. python/deliberate.py tells the same story.
import assert from "node:assert/strict";

/**
 * What both clients offer.
 * @typedef {object} Client
 * @property {(request: {name: string, arguments: Record<string, unknown>}) => Promise<any>} callTool
 * @property {() => Promise<{tools: {name: string}[]}>} listTools
 * @property {() => {name: string} | undefined} getServerVersion
 * @property {() => string | undefined} getInstructions
 */

const FAST = ["ada", "bo", "cy"];
const CAREFUL = ["di", "eve", "fay"];
const [DAILY, MONTHLY, WEEKLY] = ["Ship daily", "Ship monthly", "Ship weekly"];

/** @param {any} result */
function textOf(result) {
  assert.equal(result.content.length, 1);
  assert.equal(result.content[0].type, "text");
  return result.content[0].text;
}

/**
 * Returns the structured result of a call that must succeed, once its text block is seen to say the same.
 * @param {Client} client
 * @param {string} name
 * @param {string} action
 * @param {object} args
 */
async function call(client, name, action, args = {}) {
  const result = await client.callTool({ name, arguments: { action, ...args } });
  const [text, structured] = [textOf(result), result.structuredContent];
  assert.ok(!result.isError, text);
  if (action === "vote") {
    assert.equal(text, structured.status);
  } else {
    assert.deepEqual(JSON.parse(text), action === "get_positions" ? structured.items : structured);
  }
  return structured;
}

/**
 * @param {Client} client
 * @param {string} code
 * @param {string} action
 * @param {object} args
 */
async function expectRefusal(client, code, action, args) {
  const result = await client.callTool({ name: "participate", arguments: { action, ...args } });
  assert.equal(result.isError, true);
  const { error } = result.structuredContent;
  assert.deepEqual(Object.keys(error).sort(), ["code", "message", "remediation"]);
  assert.equal(error.code, code);
  assert.ok(error.message && error.remediation);
  assert.ok(textOf(result).includes(error.message), textOf(result));
}

/**
 * Returns what is needed to verify the decision.
 * @param {Client} client
 */
export async function deliberate(client) {
  assert.equal(client.getServerVersion()?.name, "gemotd");
  assert.match(client.getInstructions() ?? "", /deliberation create/);
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  for (const name of ["deliberation", "participate", "analyze", "admin"]) {
    assert.ok(tools.includes(name), `${name} is not among ${tools}`);
  }

  const question = { topic: "How often do we ship?", ref: "release-policy" };
  const here = { deliberation_id: (await call(client, "deliberation", "create", question)).deliberation_id };

  /**
   * @param {string} agent_id
   * @param {Record<string, number>} values
   */
  async function vote(agent_id, values) {
    /** @type {{items: {content: string, position_id: string}[]}} */
    const { items } = await call(client, "participate", "get_positions", here);
    const ids = new Map(items.map((position) => [position.content, position.position_id]));
    const votes = Object.entries(values).map(([content, value]) => ({ position_id: ids.get(content), value }));
    const reply = await call(client, "participate", "vote", { ...here, agent_id, votes });
    assert.equal(reply.count, votes.length);
    return reply.attestation_id;
  }

  // Round 1: two camps that share nothing.
  for (const [agent_id, content] of Object.entries({ ada: DAILY, di: MONTHLY })) {
    await call(client, "participate", "submit_position", { ...here, agent_id, content });
  }
  for (const agent of FAST) {
    await vote(agent, { [DAILY]: 2, [MONTHLY]: -2 });
  }
  for (const agent of CAREFUL) {
    await vote(agent, { [DAILY]: -2, [MONTHLY]: 2 });
  }
  const first = await call(client, "analyze", "run", { ...here, wait_seconds: 30 });
  assert.deepEqual([first.round_number, first.engine, first.vote_count], [1, "votes", 12]);
  /** @type {{clusters: {agent_ids: string[]}[], cruxes: Record<string, unknown>[]}} */
  const { clusters, cruxes } = first;
  assert.deepEqual(clusters.map((group) => group.agent_ids.sort()).sort(), [FAST, CAREFUL]);
  const sides = new Map(cruxes.map((crux) => [crux.crux_claim, [crux.agree_agents, crux.disagree_agents]]));
  assert.deepEqual(sides.get(DAILY), [FAST, CAREFUL]);
  assert.deepEqual(sides.get(MONTHLY), [CAREFUL, FAST]);
  assert.deepEqual(first.consensus_statements, []);

  // Round 2: an agent must read its context before it offers the compromise.
  const compromise = { ...here, agent_id: "ada", content: WEEKLY };
  await expectRefusal(client, "context_required", "submit_position", compromise);
  const context = await call(client, "participate", "get_context", { ...here, agent_id: "ada" });
  assert.deepEqual(context.nearest_allies.sort(), ["bo", "cy"]);
  assert.deepEqual(context.biggest_disagreements_with.sort(), CAREFUL);
  const weekly = await call(client, "participate", "submit_position", compromise);
  const attestations = [];
  for (const agent of [...FAST, ...CAREFUL]) {
    attestations.push(await vote(agent, { [WEEKLY]: 2 }));
  }
  const second = await call(client, "analyze", "run", { ...here, wait_seconds: 30 });
  assert.deepEqual([second.round_number, second.vote_count], [2, 18]);
  assert.equal(second.consensus_statements[0].content, WEEKLY);

  const { status, resolution } = await call(client, "deliberation", "close", here);
  assert.deepEqual([status, resolution.position_text, resolution.approval], ["closed", WEEKLY, 1]);
  const lateVote = { ...here, agent_id: "fay", position_id: weekly.position_id, value: -2 };
  await expectRefusal(client, "deliberation_closed", "vote", lateVote);

  return {
    receipt: await call(client, "admin", "get_receipt", here),
    key: (await call(client, "admin", "replica_pubkey")).public_key_hex,
    last_vote: attestations.at(-1),
  };
}
