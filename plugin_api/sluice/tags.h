/* Tags, since 1.2: a class for each word of a sentence.
 *
 * A sample's target is INT64 [words] and varies in length. A batch's instances are its words that have a tag, row after
 * row, and each one's id is its place in the sentence. The model's "logits" are [samples, classes, words], and its
 * "embedding" is best [samples, words, width].
 *
 * A dataset whose inputs have a position for each word needs nothing more. One that splits words into tokens gives the
 * two fields below, by which a model finds the words among them. Both vary, and stay on the CPU. */
#ifndef SLUICE_TAGS_H
#define SLUICE_TAGS_H

/* INT64 [words], padded with 0: the position of the token that stands for each word. */
#define SLUICE_WORD_TOKENS "word_tokens"

/* INT64 [windows], padded with 0: the length of each window. A sentence that is too long for the model comes as several
 * windows, one after another in the inputs. Each is a whole text to the model, with its own special tokens. */
#define SLUICE_WINDOWS "windows"

#endif
