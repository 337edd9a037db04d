// From pixels with an alpha channel to the picture that they show.
#pragma once

#include "decode.hpp"

namespace images {

inline constexpr sluice::Option background_option{
    "background",
    SLUICE_VALUE_STRING,
    R"("auto")",
    "What transparent images are laid on: auto is white, or black or grey where that would hide the picture; none uses "
    "the colours under the transparency",
    0,
    0,
    "auto|white|black|none"};

/// Leaves the image one or three channels. Returns whether those differ from the colours that the file stores.
bool flatten(Decoded& image, std::string_view background);

}  // namespace images
