"""LangGraph on its SQLite checkpointer. With `deltas`, a chat uses the beta channel that stores only changes."""

import asyncio
import json
import operator
import sys
import uuid
from typing import Annotated, Any, TypedDict

from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send

from benchmarks.runtime.serving import DATABASE, VERDICT_FORMAT, changed, draft_prompt, serve

WORKLOAD, URL, *VARIANTS = sys.argv[1:]
model = ChatOpenAI(model="mock", base_url=URL, api_key="unused", max_retries=0, timeout=120)


class State(TypedDict, total=False):
    text: str
    steps: int
    calls: int
    draft: str
    verdict: str
    replies: Annotated[list, operator.add]


class DeltaChat(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda old, writes: old + [one for write in writes for one in write])]


async def count(state: State) -> State:
    steps = state["steps"]
    return {"verdict": "again" if steps > 1 else "done", "steps": steps - 1, "text": changed(state["text"], steps)}


async def generate(state: State) -> State:
    return {"draft": (await model.ainvoke(draft_prompt(state["text"], state["draft"]))).content}


async def classify(state: State) -> State:
    reply = await model.ainvoke(draft_prompt(state["text"], state["draft"]), extra_body=VERDICT_FORMAT)
    return json.loads(reply.content)


async def ask(state: State) -> State:
    return {"replies": [(await model.ainvoke(state["text"])).content]}


async def chat(state: Any) -> Any:
    return {"messages": [await model.ainvoke(state["messages"])]}


async def verdict(state: State) -> str:
    return state["verdict"]


async def spread(state: State) -> list[Send]:
    return [Send("ask", {"text": f"{place} {state['text']}"}) for place in range(state["calls"])]


def build() -> StateGraph:
    if WORKLOAD == "chat":
        return StateGraph(DeltaChat if "deltas" in VARIANTS else MessagesState).add_node(chat).add_edge(START, "chat")
    graph = StateGraph(State)
    if WORKLOAD == "count":
        graph.add_node(count).add_edge(START, "count")
        return graph.add_conditional_edges("count", verdict, {"again": "count", "done": END})
    if WORKLOAD == "generate":
        graph.add_sequence([generate, classify]).add_edge(START, "generate")
        return graph.add_conditional_edges("classify", verdict, {"again": "generate", "done": END})
    graph.add_node(ask)
    return graph.add_conditional_edges(START, spread) if WORKLOAD == "fan" else graph.add_edge(START, "ask")


async def main() -> None:
    async with AsyncSqliteSaver.from_conn_string(DATABASE) as saver:
        graph = build().compile(checkpointer=saver)

        async def invoke(state: Any, thread: str = "") -> Any:
            settings = {"configurable": {"thread_id": thread or str(uuid.uuid4())}, "recursion_limit": 10**6}
            return await graph.ainvoke(state, settings, durability="sync")

        async def run(given: Any) -> Any:
            if WORKLOAD == "chat":
                return (await invoke({"messages": [HumanMessage(given)]}, "chat"))["messages"][-1].content
            if WORKLOAD == "ask":
                return (await invoke({"text": given}))["replies"][0]
            state = await invoke(given)
            return {"replies": len(state["replies"])} if WORKLOAD == "fan" else {"verdict": state["verdict"]}

        await serve(WORKLOAD, run)


asyncio.run(main())
