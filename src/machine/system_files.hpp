#pragma once

// Facts that Linux publishes as files. `root` is "/" except in tests.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace xferlab::machine {

/// A small file's text without surrounding space; nothing if it cannot be read.
std::optional<std::string> read_fact(const std::filesystem::path& path);
std::optional<std::uint64_t> read_number_fact(const std::filesystem::path& path);
/// The 16-bit words at the start of a binary file, as far as it can be read.
std::vector<std::uint16_t> read_words(const std::filesystem::path& path, Bytes most);
/// Lines of a name and a decimal number, as in meminfo and the KFD topology.
std::map<std::string, std::uint64_t> read_properties(const std::filesystem::path& path);

/// What can be allocated on a NUMA node without swapping, within the container's limit.
std::optional<Bytes> available_host_bytes(const std::filesystem::path& root, unsigned os_index, bool only_node);

/// Why a NUMA node is no ordinary host; empty if it is one.
std::string why_no_host(const std::filesystem::path& root, unsigned os_index);

/// Of the resident memory in this process's mapping that holds the address.
std::optional<double> huge_page_share(std::uint64_t address);

enum class Vendor : std::uint8_t { amd, nvidia };

/// Whether a GPU of the vendor is installed, with a working driver or not.
bool gpu_is_installed(const std::filesystem::path& root, Vendor vendor);

std::string processor_model(const std::filesystem::path& root);
/// The PCI ids of the GPUs, each once. It starts no runtime.
std::string gpu_kinds(const std::filesystem::path& root);
/// Whether this is a virtual machine. An x86 processor says so; elsewhere only the firmware's names do.
bool is_guest(const std::filesystem::path& root);
/// The words that follow `label` on the first line of a file that starts with it.
std::vector<std::string> words_after(const std::filesystem::path& path, std::string_view label);

}  // namespace xferlab::machine
