// Counts the letters of its input on the GPU, and prints them by frequency.

#include <iostream>
#include <iterator>
#include <map>
#include <string>

__managed__ unsigned counts[256];

__global__ void count(const unsigned char *text, size_t size) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
        unsigned char letter = text[i];

        atomicAdd(&counts[letter], 1);
    }
}

int main() {
    std::string text(std::istreambuf_iterator<char>(std::cin), {});
    std::multimap<unsigned, char, std::greater<>> by_count;
    unsigned char *copy;

    if (cudaMalloc(&copy, text.size()) != cudaSuccess)
        return 1;
    cudaMemcpy(copy, text.data(), text.size(), cudaMemcpyHostToDevice);
    count<<<64, 256>>>(copy, text.size());
    cudaDeviceSynchronize();

    for (char letter = 'a'; letter <= 'z'; letter++)
        by_count.emplace(counts[int(letter)], letter);
    for (auto [times, letter] : by_count)
        std::cout << letter << ' ' << times << '\n';
}
