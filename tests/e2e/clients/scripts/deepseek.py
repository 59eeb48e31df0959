"""Usage: ODA PROMPT PROFILE. One run through the PyPI package deepseek-harness-sdk."""

import json
import os
import sys

from deepseek_harness import DeepSeekHarness

oda, prompt, profile = sys.argv[1:]
with DeepSeekHarness(
    dsh_bin=oda,
    dsh_home=os.environ["HOME"],
    profile=profile,
    base_url=os.environ.pop("DEEPSEEK_BASE_URL"),
    api_key=os.environ.pop("DEEPSEEK_API_KEY"),
) as harness:
    result = harness.run(prompt)

run = {
    "sessionId": result.session_id,
    "finalResponse": result.final_response,
    "finishReason": result.finish_reason,
    "events": result.events,
    "notifications": [{"method": item.method, "params": item.payload} for item in result.notifications],
}
print(json.dumps(run))
