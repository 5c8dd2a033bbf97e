#!/bin/sh
# Installs the real clients into a cache folder if they are not there, and drives them. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/../.."
if [ -z "${FABLE_LOOP_CLIENTS:-}" ]; then
    folder="${XDG_CACHE_HOME:-$HOME/.cache}/fable-loop-test-clients"
    export FABLE_LOOP_CLIENTS="$folder/node_modules/.bin"
    [ -x "$FABLE_LOOP_CLIENTS/conformance" ] || npm install --prefix "$folder" node@22 \
        @anthropic-ai/claude-code @openai/codex @google/gemini-cli opencode-ai \
        @modelcontextprotocol/inspector@2 @modelcontextprotocol/conformance
fi
exec python -m pytest tests/clients -s "$@"
