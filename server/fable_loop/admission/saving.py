"""Keeping grants in `config.toml`."""

from collections.abc import Iterable
from pathlib import Path

from fable_loop.admission.grants import Grant
from fable_loop.config import Config, editing_config


def save_grants(config_path: Path, grants: Iterable[Grant]) -> None:
    """Add each grant that the file does not cover already."""
    import tomlkit

    with editing_config(config_path) as document:
        held = list(Config.parse(document.unwrap()).grants)
        key = next((key for key in document if key.strip().lower() == "grants"), "grants")
        for grant in grants:
            if grant.is_covered_by(held):
                continue
            held.append(grant)
            document.setdefault(key, tomlkit.aot()).append(grant.model_dump(mode="json", exclude_defaults=True))
