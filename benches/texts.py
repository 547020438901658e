"""Makes the sets of text embeddings, which takes PyTorch, transformers and a GPU.

The text is that of GCIDE (GPL), FOLDOC (GFDL) and WordNet (Princeton University), from Debian's packages. The model is
all-MiniLM-L6-v2, by Reimers and others (Apache-2.0).
"""

import gzip
import lzma
import re
import shutil
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import models
import numpy as np
from sources import Array, package

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH, PIECES = 16_384, 32
# The ids under this are padding, markers and unused places.
FIRST_WORD_PIECE = 1000


def dictionary_lines() -> Iterator[str]:
    for book in ("gcide", "foldoc"):
        with package("apt-get", "-qq", "download", f"dict-{book}") as folder:
            text = gzip.decompress((folder / f"usr/share/dictd/{book}.dict.dz").read_bytes()).decode(errors="ignore")
        # Pronunciations, sources and the braces of links are not prose.
        prose = (re.sub(r"\\[^\\]*\\|\[[^\]]*\]|[{}]", "", line).split() for line in text.split("\n"))
        yield from (" ".join(words) for words in prose if len(words) > 3)
    with package("apt-get", "-qq", "download", "wordnet-base") as folder:
        for kind in ("noun", "verb", "adj", "adv"):
            entries = (folder / f"usr/share/wordnet/data.{kind}").read_text()
            for gloss in re.findall(r"^\d.*?\|([^|\n]*)", entries, re.MULTILINE):
                yield from (part.strip(' "') for part in gloss.split(";") if len(part.split()) > 2)


def fetch(raw: Path) -> None:
    raw.mkdir(parents=True, exist_ok=True)
    for name in ("config.json", "tokenizer.json"):
        shutil.copy(models.download(MODEL, name), raw)
    models.save_weights(MODEL, raw / "minilm.npz")
    (raw / "lines.txt.xz").write_bytes(lzma.compress("\n".join(dict.fromkeys(dictionary_lines())).encode()))


def batches(raw: Path, by_piece: bool) -> Iterator[tuple[Array, Array]]:
    """Unit vectors of the shuffled lines, or of each word piece in its context, with the ids of those pieces."""
    if not (raw / "lines.txt.xz").exists():
        fetch(raw)
    torch, transformers = import_module("torch"), import_module("transformers")
    model = transformers.BertModel(transformers.BertConfig.from_json_file(raw / "config.json"))
    model = models.with_weights(model, raw / "minilm.npz")
    tokenizer = import_module("tokenizers").Tokenizer.from_file(str(raw / "tokenizer.json"))
    tokenizer.enable_truncation(PIECES)
    tokenizer.enable_padding(length=PIECES)

    lines = lzma.decompress((raw / "lines.txt.xz").read_bytes()).decode().split("\n")
    order = np.random.default_rng(0).permutation(len(lines))
    for first in range(0, len(lines), BATCH):
        encoded = tokenizer.encode_batch_fast([lines[line] for line in order[first : first + BATCH]])
        ids = torch.tensor([line.ids for line in encoded], device="cuda")
        states, is_word = model(ids, ids != 0).last_hidden_state.float(), ids >= FIRST_WORD_PIECE
        vectors = states[is_word] if by_piece else states.masked_fill(ids[..., None] == 0, 0).sum(1)
        yield torch.nn.functional.normalize(vectors).cpu().numpy(), ids[is_word].cpu().numpy()


def embeddings(raw: Path, name: str) -> tuple[Array, Array | None]:
    """The rows of `lines`, `tokens` or `tokens1m`, and their classes if they have any."""
    most = 10**6 if name == "tokens1m" else None
    parts, pieces = [], []
    for vectors, ids in batches(raw, by_piece=name != "lines"):
        parts.append(vectors)
        pieces.append(ids)
        if most and sum(map(len, parts)) >= most:
            break
    return np.concatenate(parts)[:most], None if name == "lines" else np.concatenate(pieces)[:most]
