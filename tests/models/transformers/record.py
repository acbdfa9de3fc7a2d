"""Writes smollm2.json beside this file. It needs examples/chat/peers.yml's environment, which the tests do not."""

import json
from pathlib import Path

import torch
import transformers

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
MAX_TOKENS = 64
PROMPTS = [
    "What is a compiler?",
    "Write a Python function  that adds 12 and 3456.\n\tDon't   explain; it's ½ done!  ",
    "Traduis « déjà vu » en 日本語 🙂, x² ٣\u00a0ok\r\n",
]


def main() -> None:
    folder = ROOT / "build/models/chat"
    # AutoTokenizer would drop the published rule that sets each digit apart.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    answers = []
    for prompt in PROMPTS:
        text = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, tokenize=False
        )
        asked = tokenizer.encode(text)
        answer = model.generate(torch.tensor([asked]), max_new_tokens=MAX_TOKENS, do_sample=False)[0, len(asked) :]
        words = tokenizer.decode(answer, skip_special_tokens=True)
        answers.append({"prompt": prompt, "asked": asked, "answer": answer.tolist(), "text": words})
    alice = torch.tensor([tokenizer.encode((ROOT / "examples/chat/alice.txt").read_text())])
    with torch.no_grad():
        perplexity = model(alice, labels=alice).loss.exp().item()
    record = {
        "transformers": transformers.__version__,
        "max_tokens": MAX_TOKENS,
        "alice": {"tokens": alice.numel(), "perplexity": perplexity},
        "answers": answers,
    }
    (HERE / "smollm2.json").write_text(json.dumps(record, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
