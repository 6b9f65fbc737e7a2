#!/usr/bin/env python3
"""Checks a receipt's hashes and signatures without gemotd, from the format in docs/record.md.

Usage: check_receipt.py RECEIPT KEY     Needs: pip install py-ecc

It shows that the holder of KEY logged these entries, whole and in this order. Unlike `gemotd verify`,
it does not recount ballots or check the agents' own signatures.
"""

import base64
import hashlib
import json
import sys
from pathlib import Path
from typing import Any, cast

from py_ecc.bls.g2_primitives import pubkey_to_G1, signature_to_G2, subgroup_check
from py_ecc.bls.hash_to_curve import hash_to_G1
from py_ecc.optimized_bls12_381.optimized_curve import G2, is_inf
from py_ecc.optimized_bls12_381.optimized_pairing import pairing

TAG = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_"


def require(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(f"invalid: {fault}")


def digest(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def signed_lines(signed: dict[str, str], key: Any) -> list[str]:
    # py-ecc names its decoders for the usual scheme. Here the groups are swapped.
    raw: Any = bytes.fromhex(signed["signature"])
    signature, public = pubkey_to_G1(raw), signature_to_G2(key)
    points: list[Any] = [signature, public]
    require(all(subgroup_check(point) and not is_inf(point) for point in points), "a point is unsound")
    message = hash_to_G1(signed["text"].encode(), TAG, cast(Any, hashlib.sha256))
    require(pairing(G2, signature) == pairing(public, message), "a signature is wrong")
    return signed["text"].split("\n")


def last_id(subject: str, entries: list[dict[str, str]]) -> bytes:
    previous = bytes(32)
    for seq, entry in enumerate(entries):
        header = json.loads(entry["header"])
        place = [header["subject"], header["seq"], header["prev"]]
        require(place == [subject, seq, previous.hex()], f"entry {seq} is out of its place")
        if "payload" in entry:
            body = digest(bytes.fromhex(entry["salt"]), entry["payload"].encode())
            require(body.hex() == header["body"], f"entry {seq} was altered")
        previous = digest(b"\0", entry["header"].encode())
    return previous


def root(leaf: bytes, index: int, size: int, path: list[bytes]) -> bytes:
    """The root of an RFC 6962 tree of `size` leaves, from one leaf and its audit path."""
    require(0 <= index < size and (size == 1) == (not path), "the audit path does not fit the tree")
    if size == 1:
        return leaf
    left = 1 << ((size - 1).bit_length() - 1)
    if index < left:
        return digest(b"\1", root(leaf, index, left, path[:-1]), path[-1])
    return digest(b"\1", path[-1], root(leaf, index - left, size - left, path[:-1]))


def main() -> None:
    receipt, key = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")), bytes.fromhex(sys.argv[2])
    require(receipt["format"] == "gemotd-receipt/1", "the format is unknown")
    subject, entries, inclusion = receipt["subject"], receipt["entries"], receipt["inclusion"]
    last = last_id(subject, entries)

    origin, size, tree_root, *_ = signed_lines(receipt["checkpoint"], key)
    require(origin == f"gemotd/{digest(key).hex()[:16]}", "the checkpoint is another log's")
    path = [bytes.fromhex(node) for node in inclusion["path"]]
    require(root(last, inclusion["index"], int(size), path) == base64.b64decode(tree_root), "it is not in the log")
    sealed = ["gemotd receipt v1", origin, subject, str(len(entries)), last.hex(), size, ""]
    require(signed_lines(receipt["seal"], key) == sealed, "the seal is for other entries")
    print(f"ok: {subject}, {len(entries)} entries, {sum('payload' not in entry for entry in entries)} withheld")


if __name__ == "__main__":
    main()
