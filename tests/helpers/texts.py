"""Made-up sentences, and tiny tokenizers for them."""

import json

from tokenizers import ByteLevelBPETokenizer, Tokenizer, models, normalizers, pre_tokenizers

SENTENCES = [
    *(
        f"the {thing} was {'very ' * count}{verdict}"
        for count in range(3)
        for thing in ("film", "book", "song")
        for verdict in ("good", "bad")
    ),
    "",
    'The FILM, "Café 猫", was good',
    "a bad one\nin two lines",
    "very " * 20 + "good",
    "bad [SEP] </s> bad",
]
WORDS = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", "the", "was", "very", "good", "bad", "film", "book", "cafe", ","]


def write_tokenizer(folder, kind):
    folder.mkdir(parents=True)
    if kind == "bert":
        # The file keeps case and adds no marks. Only transformers' class and settings say otherwise.
        pieces = {word: i for i, word in enumerate([*WORDS, "so", "##ng"])}
        tokenizer = Tokenizer(models.WordPiece(pieces, unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        config = {"tokenizer_class": "BertTokenizer", "do_lower_case": True}
    else:
        tokenizer = ByteLevelBPETokenizer()
        marks = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        tokenizer.train_from_iterator(SENTENCES, vocab_size=300, special_tokens=marks, show_progress=False)
        config = {"tokenizer_class": "RobertaTokenizer"}
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"model_max_length": 64}))
