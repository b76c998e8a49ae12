#pragma once

#include "api/jobs/job.hpp"

namespace xferlab::jobs {

/// Runs every node's own `job` at once, each at its own pace. The leader gets all nodes' results, ranked, and its
/// `on_result` sees every node's rows as they come. With no team it is a fleet of one.
///
/// A case that fails is that node's row, and the rest go on. A node that hangs or dies ends the job, and sets `stop`.
Results run_fleet(const Job& job, executor::Team* team, StopFlag& stop, double threshold, const RunOptions& options);

}  // namespace xferlab::jobs
