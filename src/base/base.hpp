#pragma once

// What any program needs: units, text, errors that know their place in a file, and containers.

#include "base/error.hpp"
#include "base/interval_map.hpp"
#include "base/keywords.hpp"
#include "base/moment.hpp"
#include "base/node.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
