"""A scripted model on loopback, speaking the Messages, Responses and Gemini APIs.

It makes one given tool call, calls run_loop for as long as it is told STILL WAITING, and then says "done".
"""

import json
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Model:
    tool: str
    arguments: dict
    url: str = ""
    calls: list = field(default_factory=list)
    searches: int = 0
    # What the client gave back for each call.
    results: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def next_call(self, body, offered, results):
        """(the tool's name as offered, its arguments), or None to end the turn."""
        self.requests.append(body)
        if not any(name.endswith(self.tool) for name in offered):
            return None
        self.results = [text_of(result) for result in results]
        tool, arguments = self.tool, self.arguments
        if results:
            if "STILL WAITING" not in self.results[-1]:
                return None
            tool, arguments = "run_loop", {"loop_id": re.search(r"loop_[0-9a-f]{12}", self.results[-1])[0]}
        self.calls.append(tool)
        return next(name for name in offered if name.endswith(tool)), arguments

    def messages(self, body):
        blocks = [part for turn in body["messages"] if isinstance(turn["content"], list) for part in turn["content"]]
        results = [block["content"] for block in blocks if block["type"] == "tool_result"]
        offered = [tool["name"] for tool in body.get("tools", ())]
        call = self.next_call(body, offered, results[self.searches :])
        if not call and not self.calls and "ToolSearch" in offered and self.searches < 10:
            # Claude Code does not wait for a server that is still starting, and tells the model to search.
            call, self.searches = ("ToolSearch", {"query": f"+fable-loop {self.tool}"}), self.searches + 1
        if call:
            block = {"type": "tool_use", "id": f"toolu_{len(self.requests)}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(self.requests)}", "type": "message", "role": "assistant", "content": []}
        return [
            {"type": "message_start", "message": {**message, "model": body["model"], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]

    def responses(self, body):
        spaces = {tool["name"]: space["name"] for space in body.get("tools", ()) for tool in space.get("tools", ())}
        spaces |= {tool["name"]: None for tool in body.get("tools", ()) if tool["type"] == "function"}
        results = [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]
        if call := self.next_call(body, spaces, results):
            item = {"type": "function_call", "call_id": f"call_{len(self.calls)}", "namespace": spaces[call[0]]}
            item |= {"name": call[0], "arguments": json.dumps(call[1])}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
        response = {"id": f"resp_{len(self.requests)}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]

    def gemini(self, body):
        offered = [each["name"] for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())]
        parts = [part for turn in body["contents"] for part in turn["parts"]]
        results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        call = self.next_call(body, offered, results)
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "done"}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]

    async def handle(self, request):
        apis = {"/messages": self.messages, "/responses": self.responses, ":streamGenerateContent": self.gemini}
        api = next((api for ending, api in apis.items() if request.path.endswith(ending)), None)
        if not api or request.method != "POST":
            return web.Response(status=404)
        events = api(json.loads(await request.content.read()))
        named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        stream = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(named, events, strict=True))
        return web.Response(text=stream, content_type="text/event-stream")


def text_of(result):
    if isinstance(result, str):
        return result
    parts = result if isinstance(result, list) else [result]
    return "\n".join(str(part.get("text") or part.get("output") or part) for part in parts)


@asynccontextmanager
async def serving(handle):
    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
