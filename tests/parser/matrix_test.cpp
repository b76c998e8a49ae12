#include <fmt/ranges.h>

#include <numeric>
#include <random>

#include "parser/matrix_file.hpp"
#include "planner/planner.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

using Square = std::vector<std::vector<Bytes>>;

SizeMatrix matrix_of(const std::string& text) { return read_matrix_file(make_source("m.csv", text)); }

/// Makes a matrix, and writes it in one of the ways of the manual or, if `strange`, with one thing that is not.
class MatrixSpeller {
 public:
  MatrixSpeller(std::uint64_t seed, bool strange) : random_(seed), strange_(strange) {
    const std::size_t ranks = 2 + below(5);
    const bool own_traffic = below(4) == 0;
    for (std::size_t from = 0; from < ranks; ++from) {
      auto& row = matrix.emplace_back();
      for (std::size_t to = 0; to < ranks; ++to)
        row.push_back(from != to || own_traffic ? (64 + below(900)) * kMiB : 0);
    }
    stem_ = pick({"gpu", "GPU ", "rank", "", "节点"});
    unit_ = below(2) == 0 ? "" : "MiB";
    const std::size_t form = below(5);
    const bool has_heading = form < 2;
    const bool unit_in_title = strange_ && (!has_heading || below(2) == 0);
    if (!has_heading && !strange_) unit_.clear();
    if (strange_) unit_ = pick({"MiB", "Mbytes", "megabytes", "Mo", "M", "MiBs", "兆字节", "МБ", "mebibytes"});
    if (unit_in_title) text = pick({"# sizes in ", "Traffic, in ", "# unit: ", "("}) + unit_ + "\n";
    if (!strange_) text = pick({"", "", "# step 40\n", "Expert traffic of run 5\n\n"});
    const std::string heading = unit_in_title ? "" : unit_;
    const auto rows = form == 0 ? list(heading) : square(heading, form == 1 || form == 2, form == 1 || form == 3);
    const std::string separator = pick({",", ";", "\t", ", ", " | "});
    const std::string end = pick({"\n", "\r\n", "\n\n", separator + "\n"});
    for (const auto& row : rows) text += fmt::format("{}{}", fmt::join(row, separator), end);
  }

  Square matrix;
  std::string text;

 private:
  using Rows = std::vector<std::vector<std::string>>;

  std::size_t below(std::size_t count) { return random_() % count; }
  std::string pick(const std::vector<std::string>& options) { return options[below(options.size())]; }
  [[nodiscard]] std::string label(std::size_t rank) const { return stem_ + std::to_string(rank); }

  std::vector<std::size_t> order(bool shuffled) {
    std::vector<std::size_t> ranks(matrix.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    for (std::size_t i = 1; shuffled && i < ranks.size(); ++i) std::swap(ranks[i], ranks[below(i + 1)]);
    return ranks;
  }

  std::string cell(Bytes bytes) {
    const Bytes number = unit_.empty() ? bytes : bytes / kMiB;
    if (bytes == 0) return "0";
    return pick({std::to_string(number), fmt::format("{}.0", number),
                 fmt::format("{:.12E}", static_cast<double>(number)), fmt::format("\"{}\"", number),
                 fmt::format("{} KiB", bytes / kKiB)});
  }

  Rows list(const std::string& heading) {
    Rows rows{{pick({"from", "SRC", "sender"}), pick({"to", "dst_rank", "Receiver"}),
               heading.empty() ? pick({"size", "Size"}) : pick({heading, "size (" + heading + ")"})}};
    for (const std::size_t from : order(true)) {
      for (const std::size_t to : order(true)) rows.push_back({label(from), label(to), cell(matrix[from][to])});
    }
    const auto turn = static_cast<std::ptrdiff_t>(below(3));
    for (auto& row : rows) std::ranges::rotate(row, row.begin() + turn);
    return rows;
  }

  Rows square(const std::string& corner, bool has_top, bool has_side) {
    const bool has_both = has_top && has_side;
    const auto columns = order(has_both);
    const bool has_totals = has_both && below(3) == 0;
    Rows rows;
    if (has_top) {
      auto& top = rows.emplace_back(has_side ? 1 : 0, corner);
      for (const std::size_t to : columns) top.push_back(label(to));
      if (has_totals) top.emplace_back("Total");
    }
    // Two numbered rows with traffic of their own could be a list.
    const bool labelled = has_side && (has_top || !stem_.empty() || matrix.size() > 2);
    for (const std::size_t from : order(has_both)) {
      auto& row = rows.emplace_back(labelled ? 1 : 0, label(from));
      for (const std::size_t to : columns) row.push_back(cell(matrix[from][to]));
      if (has_totals) row.push_back(cell(std::reduce(matrix[from].begin(), matrix[from].end())));
    }
    if (has_totals) rows.emplace_back(matrix.size() + 2, "1").front() = "All";
    return rows;
  }

  std::mt19937_64 random_;
  bool strange_;
  std::string stem_;
  std::string unit_;
};

}  // namespace

TEST_CASE("generated matrices read back in every spelling of the manual") {
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    const MatrixSpeller spelled(seed, false);
    CAPTURE(spelled.text);
    REQUIRE(matrix_of(spelled.text).rows == spelled.matrix);
  }
}

TEST_CASE("a unit in another word or another place gives the right sizes, or a located refusal") {
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    const MatrixSpeller spelled(seed, true);
    CAPTURE(spelled.text);
    try {
      const Square found = matrix_of(spelled.text).rows;
      REQUIRE(found == spelled.matrix);
    } catch (const InputError& error) {
      CHECK(std::isdigit(error.what()[std::size("m.csv")]) != 0);
    }
  }
}

TEST_CASE("a matrix replaces an inherited size, and is refused beside one") {
  const std::string matrix = "matrix: [[0, 1K], [3, 0]]";
  const auto sizes = [](const std::string& text, const std::vector<std::string>& overrides = {}) {
    std::vector<Bytes> found;
    for (const auto& one : plan_run(describe(text, overrides), paper_topology(2)).cases)
      found.push_back(one.info.size_bytes);
    return found;
  };
  const auto test = [](const std::string& keys) { return "tests: [{pattern: aa, " + keys + "}]"; };
  const std::vector<std::string> set_matrix{"matrix=[[0, 1K], [3, 0]]"};
  CHECK(sizes("defaults: {size: [4K, 8K]}\n" + test(matrix)) == std::vector<Bytes>{1024});
  CHECK(sizes(test("size: [4K, 8K]"), set_matrix) == std::vector<Bytes>{1024});
  CHECK(sizes(test("size: 4K, variants: {even: {}, uneven: {" + matrix + "}}")) == std::vector<Bytes>{4096, 1024});
  CHECK(sizes(test("size: 4K, matrix: [none, [[0, 1K], [3, 0]]]")) == std::vector<Bytes>{4096, 1024});
  CHECK(sizes(test(matrix), {"size=4K", "matrix=none"}) == std::vector<Bytes>{4096});
  for (const auto& [text, overrides] : std::vector<std::pair<std::string, std::vector<std::string>>>{
           {test("size: 4K, " + matrix), {}},
           {test(matrix + ", variants: {big: {size: 4K}}"), {}},
           {"defaults: {" + matrix + "}\n" + test("size: 4K"), {}},
           {test(matrix), {"size=4K"}},
           {test("ranks: 2"), {"size=4K", set_matrix[0]}}}) {
    CAPTURE(text);
    CHECK_CONTAINS(error_of([&, &own = text, &set = overrides] { sizes(own, set); }), "both 'size' and 'matrix'");
  }
}

TEST_CASE("a matrix is the same however it was saved") {
  const Square expected{{0, 4096, 8192}, {1024, 0, 2048}, {512, 256, 0}};
  for (const char* text :
       {"0,4096,8192\n1024,0,2048\n512,256,0\n",
        ",4096,8192\n1024,,2048\n512,256,\n",
        "Traffic of run 5\n\n0;4K;8K;\n1K;-;2K;\n512;256;0;\n",
        ",0,1,2\n0,0,4096,8192\n1,1024,0,2048\n2,512,256,0\n",
        ",0,1,2\n0,,4096.0,8192.0\n1,1024.0,,2048.0\n2,512.0,256.0,\n",
        "src,1,2,3\n3,512,256,0\n1,0,4096,8192\n2,1024,NaN,2048\n",
        "0,1,2\n0,4096,8192\n1024,0,2048\n512,256,0\n",
        "0,0,4096,8192\n1,1024,0,2048\n2,512,256,0\n",
        ",gpu0,gpu1,gpu2\ngpu2,512,256,0\ngpu0,0,4096,8192\ngpu1,1024,0,2048\n",
        "from/to,GPU 2,GPU 0,GPU 1\nGPU 0,8192,0,4096\nGPU 1,2048,1024,0\nGPU 2,0,512,256\n",
        "r0 r1 r2\nr1 1024 0 2048\nr0 0 4096 8192\nr2 512 256 0\n",
        ",gpu0,gpu1,gpu2\n0,0,4096,8192\n1,1024,0,2048\n2,512,256,0\n",
        "KiB,a,b,c\na,0,4.00E+00,8e0\nb,+1,0,2\nc,5E-1,0.25,0\n",
        ",a (KiB),b (KiB),c (KiB)\na,0,4,8\nb,1,0,2\nc,0.5,0.25,0\n",
        "# on 80GB cards\n0,4K,8K\n1K,0,2K\n512B,256B,0\n",
        "sender,receiver,nbytes\n2,0,512\n2,1,256\n0,1,4096\n0,2,8192\n1,0,1024\n1,2,2048\n",
        ",0.0,1e0,2\n0,0,4096,8192\n1.0,1024,0,2048\n2,512,256,0\n",
        "a,b,c\n0,4096,8192\n1024,0,2048\n512,256,0\n",
        "a,0,4096,8192\nb,1024,0,2048\nc,512,256,0\n",
        ",甲,乙,丙\n丙,512,256,0\n甲,0,4096,8192\n乙,1024,0,2048\n",
        "size (KiB),a,b,c\na,0,4,8\nb,1,0,2\nc,0.5,256B,0\n",
        ",a,b,c,Total\na,0,4096,8192,12288\nb,1024,0,2048,3072\nc,512,256,0,768\nTotal,1536,4352,10240,16128\n",
        "Row Labels,a,b,c\na,0,4096,8192\nb,1024,0,2048\nc,512,256,0\nSum,1536,4352,10240\n",
        "| | a | b | c |\n|---|---|---|---|\n| a | 0 | 4096 | 8192 |\n| b | 1024 | 0 | 2048 |\n| c | 512 | 256 | 0 |\n",
        "from,to,bytes\n2,0,512\n2,1,256\n0,1,4096\n0,2,8192\n1,0,1024\n1,2,2048\n",
        ",KiB,dst,src\n0,4,gpu1,gpu0\n1,8,gpu2,gpu0\n2,1,gpu0,gpu1\n3,2,gpu2,gpu1\n4,0.5,gpu0,gpu2\n5,0.25,gpu1,gpu2\n",
        "from,to,size\na,b,4K\na,c,8K\nb,a,1K\nb,c,2K\nc,a,512\nc,b,256\n"}) {
    CAPTURE(text);
    const SizeMatrix matrix = matrix_of(text);
    CHECK(matrix.rows == expected);
    CHECK(matrix.places.empty());
  }
  CHECK(matrix_of(",4096,8192\n4096,,1\n8192,1,\n").rows.size() == 3);
  CHECK(matrix_of("from,to,bytes\n0,3,1\n").rows.size() == 4);
  CHECK(matrix_of("from,to,bytes\n0,1,0\n1,2,8\n").rows == Square{{0, 0, 0}, {0, 0, 8}, {0, 0, 0}});
  CHECK(matrix_of("0,1B\n5,0\n").rows == Square{{0, 1}, {5, 0}});
}

TEST_CASE("a matrix that could be misread is refused with the cause") {
  for (const auto& [text, cause] : std::vector<std::pair<const char*, const char*>>{
           {"0;1.024\n1;0\n", "may separate thousands"},
           {"0,\"1,024\"\n1,0\n", "comma in '1,024' is ambiguous"},
           {"0,-5\n1,0\n", "negative"},
           {"Sizes in MiB\n\n,a,b\na,0,1\nb,1,0\n", "m.csv:1:1: error: 'Sizes in MiB' may name the unit"},
           {",a,b,合計\na,0,4,4\nb,1,0,1\n合計,1,4,5\n", "totals of the others"},
           {",a,b\na,0,1\nz,1,0\n", "no column is labelled 'z'"},
           {",a,b\na,0,1\na,1,0\n", "'a' is repeated"},
           {"from,to,bytes\n0,1,5\n0,1,6\n", "0 -> 1 is given twice"},
           {"from,to,bytes\n0,99999999,5\n", "the limit is"},
           {"from,to,bytes\n0,1,5\n#N/A,0,6\n", "'#N/A' is not a rank like '0'"},
           {"from,to,bytes\ngpu2,gpu3,5\ngpu3,gup2,6\n", "m.csv:3:6: error: 'gup2' is not a rank"},
           {"from,to,bytes\nrank0,rank1,5\nrank1,rnak0,6\n", "'rnak0' is not a rank"},
           {"gpu2,gup3\n0,5\n6,0\n", "'gup3' is not a rank"},
           {"from,to,bytes,count\n0,1,5,2\n", "the column 'count' is not understood"},
           {"src,dst,tokens\n0,1,5\n1,0,5\n2,0,5\n", "the column 'tokens' is not understood"},
           {"from,to,bytes\n0,1,5,120\n", "this cell has no heading"},
           {"von,nach,menge\n0,1,512\n1,0,256\n2,0,128\n", "may be a list of pairs"},
           {"0,1,512\n1,0,256\n", "may be a list of pairs"},
           {"0,1,500\n1,500,0\n", "this row has 3 sizes"},
           {"# counted in megabytes\n0,4\n2,0\n", "may name the unit"},
           {"# in GiB\nMiB,a,b\na,0,4\nb,2,0\n", "may name the unit"},
           {"Mbytes,a,b\na,0,4\nb,2,0\n", "the heading 'Mbytes' is not understood"},
           {"GB/s,a,b\na,0,4\nb,2,0\n", "the heading 'GB/s' is not understood"},
           {"dst/src,a,b\na,0,4\nb,2,0\n", "the rows receive"},
           {",gpu0,gpu1\nhost0,0,4\nhost1,2,0\n", "no column is labelled 'host0'"},
           {",70,71\n70,,4\n71,2,\n", "may be ranks or sizes"},
           {",a,b\na,0,\nb,2,0\n", "m.csv:2:5: error: a size is missing"},
           {"0,1,2\n0,4096,8192\n1024,0,2048\n", "m.csv:1:1: error: the first row counts up"},
           {"Step 4\n1.0;2.0;3.0\n1024;0;2048\n512;256;0\n", "m.csv:2:1: error: the first row counts up"},
           {"0,1\n4096,0\n", "the first row counts up"},
           {"0,0,4096,64\n1,1024,0,64\n2,512,256,0\n3,64,64,64\n", "the first column counts up"},
           {"src,dst,bytes\n1,2,4096\n2,1,2048\n", "m.csv:2:1: error: the lowest rank is 1"},
           {"src,dst,bytes\n4,1,4096\n", "the lowest rank is 1"},
           {"only words\n", "no line is a row of sizes"}}) {
    CAPTURE(text);
    CHECK_CONTAINS(error_of([file = text] { matrix_of(file); }), cause);
  }
}

TEST_CASE("a GPU is the same place in each of its spellings") {
  for (const char* stem : {"GPU ", "cuda:", "CUDA ", "hip:", "gpu_", "GPU-0", "gpu:"}) {
    CAPTURE(stem);
    CHECK(to_string(matrix_of(fmt::format("{0}4,{0}5\n0,64\n32,0\n", stem)).places) ==
          to_string(PlaceList(std::vector<Place>{{gpu(4)}, {gpu(5)}})));
    CHECK(matrix_of(fmt::format("src,dst,bytes\n{0}5,gpu4,64\n", stem)).rows == Square{{0, 0}, {64, 0}});
    CHECK(matrix_of(fmt::format("{0}0,{0}1\n0,64\n32,0\n", stem)).places.empty());
  }
}

TEST_CASE("labels that are places are the ranks of a matrix") {
  Scratch folder;
  const std::string test = "pattern: aa, matrix: " + folder.write("m.csv", ",gpu3,gpu1\ngpu3,0,64\ngpu1,0,0\n");
  const CaseInfo info = plan_one(test).info;
  CHECK(info.from + " " + info.to == "gpu3 gpu1");
  CHECK_CONTAINS(plan_one(test + ", ranks: [gpu3, gpu1]").info.reason, "in another order");
}

}  // namespace xferlab::testing
