#include "parser/matrix_file.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

using Square = std::vector<std::vector<Bytes>>;

SizeMatrix matrix_of(const std::string& text) { return read_matrix_file(make_source("m.csv", text)); }

}  // namespace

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
        "dst0 dst1 dst2\nsrc1 1024 0 2048\nsrc0 0 4096 8192\nsrc2 512 256 0\n",
        "r1,r0,r2,\n4096,0,8192,r0\n0,1024,2048,r1\n256,512,0,r2\n",
        ",0.0,1e0,2\n0,0,4096,8192\n1.0,1024,0,2048\n2,512,256,0\n",
        "a,b,c\n0,4096,8192\n1024,0,2048\n512,256,0\n",
        "a,0,4096,8192\nb,1024,0,2048\nc,512,256,0\n",
        ",甲,乙,丙\n丙,512,256,0\n甲,0,4096,8192\n乙,1024,0,2048\n",
        "size (KiB),a,b,c\na,0,4,8\nb,1,0,2\nc,0.5,256B,0\n",
        ",a,b,c,Total\na,0,4096,8192,12288\nb,1024,0,2048,3072\nc,512,256,0,768\nTotal,1536,4352,10240,16128\n",
        "x,a,b,c\na,0,4096,8192\nb,1024,0,2048\nc,512,256,0\nSum,1536,4352,10240\n",
        "| | a | b | c |\n|---|---|---|---|\n| a | 0 | 4096 | 8192 |\n| b | 1024 | 0 | 2048 |\n| c | 512 | 256 | 0 |\n",
        "from,to,bytes\n2,0,512\n2,1,256\n0,1,4096\n0,2,8192\n1,0,1024\n1,2,2048\n",
        ",KiB,dst,src\n0,4,gpu1,gpu0\n1,8,gpu2,gpu0\n2,1,gpu0,gpu1\n3,2,gpu2,gpu1\n4,0.5,gpu0,gpu2\n5,0.25,gpu1,gpu2\n",
        "a,b,4K\na,c,8K\nb,a,1K\nb,c,2K\nc,a,512\nc,b,256\n"}) {
    CAPTURE(text);
    const SizeMatrix matrix = matrix_of(text);
    CHECK(matrix.rows == expected);
    CHECK(matrix.places.empty());
  }
  CHECK(matrix_of(",4096,8192\n4096,,1\n8192,1,\n").rows.size() == 3);
  CHECK(matrix_of("from,to,bytes\n0,3,1\n").rows.size() == 4);
}

TEST_CASE("a matrix that could be misread is refused with the cause") {
  for (const auto& [text, cause] : std::vector<std::pair<const char*, const char*>>{
           {"0;1.024\n1;0\n", "may separate thousands"},
           {"0,\"1,024\"\n1,0\n", "comma in '1,024' is ambiguous"},
           {"0,-5\n1,0\n", "negative"},
           {"Sizes in MiB\n\n,a,b\na,0,1\nb,1,0\n", "names the unit MiB"},
           {",a,b,合計\na,0,4,4\nb,1,0,1\n合計,1,4,5\n", "totals of the others"},
           {",a,b\na,0,1\nz,1,0\n", "no column is labelled 'z'"},
           {",a,b\na,0,1\na,1,0\n", "'a' is repeated"},
           {"from,to,bytes\n0,1,5\n0,1,6\n", "0 -> 1 is given twice"},
           {"from,to,bytes\n0,99999999,5\n", "the limit is"},
           {"from,to,bytes\n0,1,5\nn/a,0,6\n", "all numbers or all names"},
           {"only words\n", "no line is a row of sizes"}}) {
    CAPTURE(text);
    CHECK_CONTAINS(error_of([file = text] { matrix_of(file); }), cause);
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
