#pragma once

// Values to our own output formats: tables, CSV, JSON, Markdown, HTML, JUnit and Prometheus. Each kind of report has a
// header, and builds a `Page` that any of the formats for people can draw.

#include "reporter/comparison_report.hpp"
#include "reporter/formats.hpp"
#include "reporter/page.hpp"
#include "reporter/plan_report.hpp"
#include "reporter/trend_report.hpp"
#include "reporter/tuning_report.hpp"
