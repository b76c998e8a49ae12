#pragma once

#include "api/jobs/job.hpp"
#include "xferlab/xferlab.hpp"

struct xferlab::api::Description::State {
  jobs::JobRequest request;
};
