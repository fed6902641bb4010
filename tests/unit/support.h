/* What the unit tests share. */
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

extern "C" {
#include "frontier/base/bytes.h"
}

/* SplitMix64: the same draws from a seed with any standard library. */
class Random
{
  public:
    explicit Random(uint64_t seed) : state(seed)
    {
    }

    uint64_t next()
    {
        uint64_t mixed = state += 0x9e3779b97f4a7c15;
        mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
        mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
        return mixed ^ mixed >> 31;
    }

    uint64_t below(uint64_t limit)
    {
        return next() % limit;
    }

  private:
    uint64_t state;
};

inline std::string text_of(slice bytes)
{
    return bytes.length == 0 ? "" : std::string(reinterpret_cast<const char *>(bytes.data), bytes.length);
}

inline std::string joined(std::initializer_list<std::string> parts)
{
    std::string whole;
    for (const std::string &part : parts)
        whole += part;
    return whole;
}

/* Frees a text that the product allocated. */
inline std::string take_text(char *text)
{
    std::string copy = text;
    free(text);
    return copy;
}

/* Bytes followed by exactly the padding that the product may touch, so that ASan sees any more. */
class Padded
{
  public:
    explicit Padded(const std::string &text, char padding = '"')
        : memory(text.size() + BYTES_PADDING, static_cast<uint8_t>(padding))
    {
        memcpy(memory.data(), text.data(), text.size());
    }

    slice bytes() const
    {
        return slice_of(memory.data(), memory.size() - BYTES_PADDING);
    }

  private:
    std::vector<uint8_t> memory;
};

inline testing::AssertionResult contains(const std::string &text, const std::string &part)
{
    return testing::AssertionResult(text.find(part) != std::string::npos) << text << " lacks " << part;
}
