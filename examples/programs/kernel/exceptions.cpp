// iostreams, containers and exceptions from libstdc++.
// run: --sym-stdin 3
// outcomes: 1 2 3 42

#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

int main() {
    const std::map<std::string, int> codes{{"one", 1}, {"two", 42}};
    std::string word;
    if (!(std::cin >> word)) return 2;
    try {
        return codes.at(word);
    } catch (const std::out_of_range &) {
        std::cout << "unknown\n";
        return 3;
    }
}
