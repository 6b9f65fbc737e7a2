"""Runs red-dwarf's pipeline on a Polis export, and prints the seconds that it took with the votes in memory."""

import csv
import sys
import time
from importlib import import_module
from pathlib import Path

# By name, because it has no type annotations to check against.
polis = import_module("reddwarf.implementations.polis")
COLUMNS = {"participant_id": "voter-id", "statement_id": "comment-id", "vote": "vote", "modified": "timestamp"}

with (Path(sys.argv[1]) / "votes.csv").open() as file:
    votes = [{name: int(row[column]) for name, column in COLUMNS.items()} for row in csv.DictReader(file)]
with (Path(sys.argv[1]) / "comments.csv").open() as file:
    rejected = [int(row["comment-id"]) for row in csv.DictReader(file) if row["moderated"] == "-1"]
latest = {(vote["participant_id"], vote["statement_id"]): vote for vote in sorted(votes, key=lambda v: v["modified"])}
votes = list(latest.values())
del latest

started = time.perf_counter()
polis.run_pipeline(votes=votes, mod_out_statement_ids=rejected, random_state=7)
print(time.perf_counter() - started)
