#!/usr/bin/env python3
"""Rewrites catalogue.json from the model data in the npm package @earendil-works/pi-ai. It needs `npm`.

The package's layout is internal, so its version is pinned: raise VERSION, run this, and read the diff.
"""

import json
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

PACKAGE: str = "@earendil-works/pi-ai"
VERSION: str = "1.11.0"

# Oda's name for each provider, and the package's.
PROVIDERS: dict[str, str] = {
    "anthropic": "anthropic",
    "deepseek-official": "deepseek",
    "gemini": "google",
    "openai": "openai",
}

# Dated snapshots, and models that are not for general chat.
LEFT_OUT: re.Pattern[str] = re.compile(
    r"-\d{8}$|-\d{4}-\d\d-\d\d$|chat-latest|customtools|cyber|daybreak|deep-research|gemma|healthcare|robotics"
)

# A model takes the first of these unless the package says otherwise, and the second only if it says so.
USUAL_EFFORTS: list[str] = ["off", "minimal", "low", "medium", "high"]
RARE_EFFORTS: list[str] = ["xhigh", "max"]

# The route that DeepSeek Harness's clients ask for by default. The package does not list it.
ADDITIONS: dict[str, dict[str, Entry]] = {
    "deepseek-official": {
        "deepseek-v4-flash": {
            "context_window": 1_000_000,
            "max_output_tokens": 256_000,
            "efforts": ["off", "low", "high", "max"],
            "default_effort": "high",
            "images": False,
        }
    }
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command: list[str] = ["npm", "pack", "--silent", f"{PACKAGE}@{VERSION}"]
        archive: str = subprocess.check_output(command, cwd=folder, text=True).strip()
        with tarfile.open(Path(folder, archive)) as package:
            manifest: Entry = read(package, "package.json")
            providers: dict[str, dict[str, Entry]] = {name: models(package, name) for name in PROVIDERS}
    source: Entry = {
        "credit": f"{PACKAGE}, by {manifest['author']}",
        "version": VERSION,
        "licence": manifest["license"],
    }
    Path(__file__).with_suffix(".json").write_text(render(source, providers), encoding="utf-8")


def read(package: tarfile.TarFile, path: str) -> Entry:
    file = package.extractfile(f"package/{path}")
    if file is None:
        raise SystemExit(f"{path} in {PACKAGE} is not a file")
    return dict(json.load(file))


def models(package: tarfile.TarFile, provider: str) -> dict[str, Entry]:
    by_api: Entry = read(package, f"dist/providers/data/{PROVIDERS[provider]}.json")
    listed: dict[str, Entry] = {
        model["id"]: settings(provider, model)
        for entries in by_api.values()
        for model in entries.values()
        if model["type"] == "chat" and not LEFT_OUT.search(model["id"])
    }
    return dict(sorted((listed | ADDITIONS.get(provider, {})).items()))


def settings(provider: str, model: Entry) -> Entry:
    entry: Entry = {"context_window": model["contextWindow"], "max_output_tokens": model["maxTokens"]}
    compat: Entry = model.get("compat", {})
    is_adaptive: bool = compat.get("forceAdaptiveThinking", False)
    takes_budget: bool = compat.get("thinkingConfig") == "budget" or (provider == "anthropic" and not is_adaptive)
    if model["reasoning"]:
        # Oda sends a level as it is. Adaptive thinking has no `minimal`, and Gemini 2.5 Pro always thinks.
        refused: set[str] = {"minimal"} if is_adaptive else {"off"} if model["id"] == "gemini-2.5-pro" else set()
        entry["efforts"] = [effort for effort in efforts(model) if effort not in refused]
        # A request without a level does not ask these providers to show their reasoning.
        if provider == "deepseek-official" or is_adaptive:
            entry["default_effort"] = "high"
        elif provider == "openai":
            entry["default_effort"] = "medium"
    entry["images"] = "image" in model["input"]
    if takes_budget:
        entry["options"] = {"thinking": "budget"}
    return entry


def efforts(model: Entry) -> list[str]:
    levels: Entry = model.get("thinkingLevelMap", {})
    return [level for level in USUAL_EFFORTS + RARE_EFFORTS if levels.get(level, level in USUAL_EFFORTS)]


def render(source: Entry, providers: dict[str, dict[str, Entry]]) -> str:
    """One model a line, so that a diff shows what changed."""

    def table(name: str, entries: dict[str, Entry]) -> str:
        lines: list[str] = [f"      {json.dumps(model)}: {json.dumps(entry)}" for model, entry in entries.items()]
        return f"    {json.dumps(name)}: {{\n" + ",\n".join(lines) + "\n    }"

    tables: str = ",\n".join(table(name, entries) for name, entries in providers.items())
    return f'{{\n  "source": {json.dumps(source)},\n  "providers": {{\n{tables}\n  }}\n}}\n'


if __name__ == "__main__":
    main()
