// Likenesses that are a plain distance between vectors.
#pragma once

#include "analysis/likeness/likeness.hpp"

namespace sluice {

/// Compares the tokens, and the pairs of neighbouring tokens, that two texts have. Common ones count for less.
std::unique_ptr<InputLikeness> make_token_likeness(int64_t rows);

/// Compares all numbers of all inputs. `width` is how many a sample usually has.
std::unique_ptr<InputLikeness> make_value_likeness(int64_t rows, int64_t width);

/// What a model was given. It decides how near two embeddings must be: two texts on one subject are no copies.
enum class InputKind : uint8_t { picture, tokens, values, unknown };

/// Compares directions from the mean. `embeddings` is [rows, width], with zeros for the rows that lack one.
std::unique_ptr<Likeness> make_embedding_likeness(Tensor embeddings, int64_t present, InputKind kind);

}  // namespace sluice
