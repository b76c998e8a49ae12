#include "support/thread_messenger.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

namespace xferlab::testing {
namespace {

struct Post {
  std::size_t nodes = 0;
  std::mutex mutex;
  std::map<std::pair<std::size_t, Topic>, std::deque<Message>> messages;
  std::map<std::array<std::size_t, 3>, std::vector<std::vector<std::byte>>> payloads;  // by sender, receiver and tag
  std::map<std::size_t, std::vector<std::vector<NodeFigure>>> meetings;
};

class Awaited final : public Pending {
 public:
  Awaited(Post& post, std::function<bool()> look) : post_(&post), look_(std::move(look)) {}
  bool done() override {
    const std::scoped_lock lock(post_->mutex);
    return done_ = done_ || look_();
  }

 private:
  Post* post_;
  std::function<bool()> look_;
  bool done_ = false;
};

class ThreadMessenger final : public Messenger {
 public:
  ThreadMessenger(Post& post, std::size_t node) : post_(&post), node_(node) {}

  [[nodiscard]] std::size_t node() const override { return node_; }
  [[nodiscard]] std::size_t nodes() const override { return post_->nodes; }
  [[nodiscard]] std::string library() const override { return "threads"; }
  bool flushed() override { return true; }
  void finish() override {}
  void abort(int /*code*/) override {}

  void send(std::size_t to, Topic topic, std::string text) override {
    const std::scoped_lock lock(post_->mutex);
    post_->messages[{to, topic}].push_back({node_, std::move(text)});
  }

  std::optional<Message> receive(Topic topic) override {
    const std::scoped_lock lock(post_->mutex);
    auto& box = post_->messages[{node_, topic}];
    if (box.empty()) return std::nullopt;
    Message first = std::move(box.front());
    box.pop_front();
    return first;
  }

  std::unique_ptr<Pending> barrier() override { return greatest({}); }

  std::unique_ptr<Pending> greatest(std::span<NodeFigure> figures) override {
    const std::scoped_lock lock(post_->mutex);
    auto& all = post_->meetings[meetings_++];
    all.emplace_back(figures.begin(), figures.end());
    return std::make_unique<Awaited>(*post_, [this, &all, figures] {
      if (all.size() < nodes()) return false;
      for (std::size_t i = 0; i < figures.size(); ++i)
        figures[i] = std::ranges::max(all, {}, [i](const auto& one) { return one[i].value; })[i];
      return true;
    });
  }

  std::unique_ptr<Pending> send_bytes(std::size_t to, std::size_t tag, std::span<const std::byte> bytes) override {
    const std::scoped_lock lock(post_->mutex);
    post_->payloads[{node_, to, tag}].emplace_back(bytes.begin(), bytes.end());
    return std::make_unique<Awaited>(*post_, [] { return true; });
  }

  std::unique_ptr<Pending> receive_bytes(std::size_t from, std::size_t tag, std::span<std::byte> bytes) override {
    return std::make_unique<Awaited>(*post_, [=, this, turn = receipts_[{from, tag}]++] {
      const auto& sent = post_->payloads[{from, node_, tag}];
      if (turn < sent.size()) std::ranges::copy(sent[turn], bytes.begin());
      return turn < sent.size();
    });
  }

 private:
  Post* post_;
  std::size_t node_;
  std::size_t meetings_ = 0;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> receipts_;
};

}  // namespace

void run_on_threads(std::size_t nodes, const std::function<void(Team&)>& node) {
  Post post;
  post.nodes = nodes;
  std::vector<std::jthread> threads;
  threads.reserve(nodes);
  for (std::size_t number = 0; number < nodes; ++number) {
    threads.emplace_back([&, number] {
      ThreadMessenger messenger(post, number);
      StopFlag stop = false;
      Team team(messenger, stop);
      team.introduce("here");
      node(team);
    });
  }
}

}  // namespace xferlab::testing
