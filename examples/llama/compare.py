"""Compares the llama example with transformers, on random models: its logits, and its speed.

Usage: python3 compare.py PATH_TO_THE_LLAMA_PROGRAM
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time

import numpy
import tokenizers
import torch
import transformers

PROMPT: list[int] = [at * at % 997 for at in range(70)]
# The shape of SmolLM2-135M, and one with Llama 3's positions and a separate last layer.
SMALL = dict(vocab_size=49152, hidden_size=576, intermediate_size=1536, num_hidden_layers=30, num_attention_heads=9,
             num_key_value_heads=3, tie_word_embeddings=True)
SCALED = dict(vocab_size=1000, hidden_size=512, intermediate_size=1000, num_hidden_layers=4, num_attention_heads=4,
              num_key_value_heads=1, initializer_range=0.06,
              rope_parameters=dict(rope_type="llama3", rope_theta=5e5, factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0,
                                   original_max_position_embeddings=64))


def make(folder: str, sizes: dict, dtype: torch.dtype) -> transformers.LlamaForCausalLM:
    """Saves a model whose tokens are written as their numbers."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, eos_token_id=None))
    model.to(dtype).save_pretrained(folder, max_shard_size="200MB")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({str(n): n for n in range(sizes["vocab_size"])}, "0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    words.save(f"{folder}/tokenizer.json")
    return transformers.LlamaForCausalLM.from_pretrained(folder, dtype=dtype).cuda()


def run(folder: str, tokens: int, *options: str) -> tuple[list[int], float]:
    """Gives the example's tokens, and how many it makes in a second."""
    command = [sys.argv[1], "--model", folder, "--prompt", " ".join(map(str, PROMPT)), "--tokens", str(tokens), *options]
    done = subprocess.run(command, capture_output=True, text=True)
    rate = re.search(r"([\d.]+) tokens a second", done.stderr)
    assert done.returncode == 0 and rate, done.stderr
    return [int(word) for word in done.stdout.split()], float(rate[1])


def rates_in_traffic(folder: str) -> tuple[float, float]:
    """One request's median and mean rates, each averaged over 16 requests that come 0.15 s apart and so overlap."""
    command = [sys.argv[1], "--model", folder, "--tokens", "256", "--gap", "150"]
    for request in range(16):
        command += ["--prompt", " ".join(map(str, PROMPT[: 10 + 4 * request]))]
    done = subprocess.run(command, capture_output=True, text=True)
    rates = re.findall(r"([\d.]+) tokens a second and a mean of ([\d.]+)", done.stderr)
    assert done.returncode == 0 and len(rates) == 16, done.stderr
    medians, means = zip(*rates)
    return statistics.mean(map(float, medians)), statistics.mean(map(float, means))


def their_rate(model: transformers.LlamaForCausalLM, tokens: int) -> float:
    """transformers at its best: a static cache, and each step compiled and replayed as a CUDA graph."""
    cache = transformers.StaticCache(config=model.config, max_cache_len=len(PROMPT) + tokens)

    def step(new: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        output = model(new, position_ids=positions[None], past_key_values=cache, use_cache=True)
        return output.logits[:, -1:].argmax(-1)

    compiled = torch.compile(step, mode="reduce-overhead", fullgraph=True)
    new = step(torch.tensor([PROMPT], device="cuda"), torch.arange(len(PROMPT), device="cuda"))
    position = torch.tensor([len(PROMPT)], device="cuda")
    times: list[float] = []
    for _ in range(tokens):
        new = compiled(new, position).clone()
        position += 1
        new.item()  # The example also brings each token to the host.
        times.append(time.perf_counter())
    return 1 / statistics.median(numpy.diff(times))


@torch.no_grad()
def compare(name: str, sizes: dict, dtype: torch.dtype, tolerance: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = make(folder, sizes, dtype)
        if sizes is SMALL and dtype == torch.bfloat16:
            rates = their_rate(model, 256), run(folder, 256, "--eager")[1], run(folder, 256)[1]
            print("tokens a second: transformers {:.0f}, eager {:.0f}, graphed {:.0f}".format(*rates))
            print("while requests come and go: a median of {:.0f}, a mean of {:.0f}".format(*rates_in_traffic(folder)))
        for options in [["--eager"], []]:
            tokens, _ = run(folder, 20, "--logits", f"{folder}/logits", *options)
            expected = model.float()(torch.tensor([PROMPT + tokens[:-1]], device="cuda")).logits[0, -20:].cpu().numpy()
            error = abs(numpy.fromfile(f"{folder}/logits", numpy.float32).reshape(expected.shape) - expected).max()
            print(f"{name} in {dtype} {options}: logits up to {abs(expected).max():.1f} are within {error:.1e}")
            assert error < tolerance


transformers.logging.disable_progress_bar()
compare("scaled", SCALED, torch.float32, 1e-3)
compare("scaled", SCALED, torch.float16, 0.05)
compare("small", SMALL, torch.float32, 1e-3)
compare("small", SMALL, torch.bfloat16, 0.1)
