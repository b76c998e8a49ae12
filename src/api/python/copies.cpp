#include "api/python/copies.hpp"

#include "api/python/borrowing.hpp"
#include "api/python/in_flight.hpp"

namespace xferlab::python {
namespace {

template <class Call>
auto with_pair(py::handle dst, py::handle src, py::handle stream, py::handle max_blocks, const Call& call) {
  StreamChoice choice(stream);
  choice.meet(producer_of(dst));
  choice.meet(producer_of(src));
  Borrower borrower(choice);
  const api::Array to = borrower.array(dst);
  const api::Array from = borrower.array(src);
  choice.foresee(to);
  choice.foresee(from);
  const api::CopyOptions options = choice.options(max_blocks);
  return std::pair(unlocked([&] { return call(to, from, options); }), borrower.owners());
}

void copy_pair(py::handle dst, py::handle src, py::handle stream, py::handle max_blocks) {
  auto [receipt, owners] = with_pair(dst, src, stream, max_blocks, api::copy);
  keep_until(std::move(receipt), std::move(owners));
}

std::string explain_pair(py::handle dst, py::handle src, py::handle stream, py::handle max_blocks) {
  return with_pair(dst, src, stream, max_blocks, api::explain).first;
}

/// A CopyList or a Pages, with its arrays.
template <class Core>
class Bound {
 public:
  Bound(py::handle dsts, py::handle srcs, StreamChoice choice = StreamChoice(py::none())) {
    const py::tuple written = array_list(dsts, choice);
    const py::tuple read = array_list(srcs, choice);
    Borrower borrower(choice);
    const std::vector<api::Array> to = borrower.arrays(written);
    const std::vector<api::Array> from = borrower.arrays(read);
    unlocked([&] { core_.emplace(to, from); });
    leader_ = choice.leader();
    owners_ = borrower.owners();
  }

  [[nodiscard]] const Core& core() const { return *core_; }  // NOLINT(bugprone-unchecked-optional-access)
  [[nodiscard]] const py::object& owners() const { return owners_; }
  [[nodiscard]] StreamChoice stream_for(py::handle given) const {
    StreamChoice choice(given);
    choice.meet(leader_);
    return choice;
  }

 private:
  std::optional<Core> core_;
  Producer leader_;
  py::object owners_;
};

using BoundList = Bound<api::CopyList>;
using BoundPages = Bound<api::Pages>;

void copy_list(const BoundList& list, py::handle stream, py::handle max_blocks) {
  const StreamChoice choice = list.stream_for(stream);
  const api::CopyOptions options = choice.options(max_blocks);
  keep_until(unlocked([&] { return list.core().copy(options); }), list.owners());
}

void copy_many(py::handle dsts, py::handle srcs, py::handle stream, py::handle max_blocks) {
  copy_list({dsts, srcs, StreamChoice(stream)}, stream, max_blocks);
}

/// One array may stand for a list of layers, as its first axis. With two axes it is more likely one layer.
BoundPages bind_pages(py::handle dst_layers, py::handle src_layers) {
  for (const py::handle layers : {dst_layers, src_layers}) {
    if (py::hasattr(layers, "ndim") && layers.attr("ndim").cast<int>() < 3)
      throw py::value_error("Pages takes a list of layers at each end; for a pool of one layer, write [pool]");
  }
  return {dst_layers, src_layers};
}

std::optional<api::LayerRange> layer_range(py::handle layers, std::size_t count) {
  if (layers.is_none()) return std::nullopt;
  const auto whole = [](py::handle number) {
    const Py_ssize_t value = PyNumber_AsSsize_t(number.ptr(), nullptr);
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    if (value < 0) throw py::index_error("layers are counted from 0");
    return static_cast<std::size_t>(value);
  };
  if (PyIndex_Check(layers.ptr()) != 0) return api::LayerRange{whole(layers), whole(layers) + 1};
  const bool is_range = PyRange_Check(layers.ptr()) != 0 || PySlice_Check(layers.ptr()) != 0;
  const auto part = [&](const char* name, std::size_t usual) {
    return layers.attr(name).is_none() ? usual : whole(layers.attr(name));
  };
  if (!is_range || part("step", 1) != 1)
    throw py::value_error("layers is a number, or a range or a slice with a step of 1");
  return api::LayerRange{part("start", 0), part("stop", count)};
}

template <class Result>
using PagesCall = Result (api::Pages::*)(const api::Indices&, const api::Indices&, const api::CopyOptions&,
                                         std::optional<api::LayerRange>) const;

template <class Result, PagesCall<Result> Call>
auto with_indices(const BoundPages& pages, py::handle dst_indices, py::handle src_indices, py::handle layers,
                  py::handle stream, py::handle max_blocks) {
  const StreamChoice choice = pages.stream_for(stream);
  Borrower borrower(choice);
  std::vector<std::int64_t> written;
  std::vector<std::int64_t> read;
  const api::Indices to = borrower.indices(dst_indices, written);
  const api::Indices from = borrower.indices(src_indices, read);
  const api::CopyOptions options = choice.options(max_blocks);
  const auto range = layer_range(layers, pages.core().layers());
  Result result = unlocked([&] { return (pages.core().*Call)(to, from, options, range); });
  if constexpr (std::is_same_v<Result, api::Receipt>) {
    keep_until(std::move(result), py::make_tuple(pages.owners(), borrower.owners()));
  } else {
    return result;
  }
}

void check_pages(const BoundPages& pages, py::handle stream) {
  const StreamChoice choice = pages.stream_for(stream);
  const api::CopyOptions options = choice.options(py::none());
  unlocked([&] { pages.core().check(options); });
}

}  // namespace

void define_copies(py::module_& module) {
  const py::arg_v stream = py::arg("stream") = py::none();
  const py::arg_v max_blocks = py::arg("max_blocks") = py::none();
  const py::arg_v layers = py::arg("layers") = py::none();
  module.def("copy", copy_pair, py::arg("dst"), py::arg("src"), py::kw_only(), stream, max_blocks,
             "Copies an array to another of the same shape and type, with any strides and in any memory.");
  module.def("explain", explain_pair, py::arg("dst"), py::arg("src"), py::kw_only(), stream, max_blocks,
             "Says which way copy() would take.");
  module.def("copy_many", copy_many, py::arg("dsts"), py::arg("srcs"), py::kw_only(), stream, max_blocks,
             "Copies each array of a list to its partner in another.");

  py::class_<BoundList>(module, "CopyList", "The lists of copy_many(), checked once.")
      .def(py::init([](py::handle dsts, py::handle srcs) { return BoundList(dsts, srcs); }), py::arg("dsts"),
           py::arg("srcs"))
      .def("copy", copy_list, py::kw_only(), stream, max_blocks)
      .def(
          "explain",
          [](const BoundList& list, py::handle cap) {
            return list.core().explain(StreamChoice(py::none()).options(cap));
          },
          py::kw_only(), max_blocks);

  py::class_<BoundPages>(module, "Pages", "Two pools, each a list of layers whose first axis counts pages.")
      .def(py::init(&bind_pages), py::arg("dst_layers"), py::arg("src_layers"))
      .def("copy", with_indices<api::Receipt, &api::Pages::copy>, py::arg("dst_indices"), py::arg("src_indices"),
           py::kw_only(), layers, stream, max_blocks,
           "Copies page src_indices[i] to page dst_indices[i], in each layer.")
      .def("explain", with_indices<std::string, &api::Pages::explain>, py::arg("dst_indices"), py::arg("src_indices"),
           py::kw_only(), layers, stream, max_blocks)
      .def("check", check_pages, py::kw_only(), stream,
           "Waits for the stream, and raises if an index on the GPU has been a bad one.");
}

}  // namespace xferlab::python
