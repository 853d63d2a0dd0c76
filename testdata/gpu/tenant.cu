// A plain CUDA program, for share.sh to run on a shared GPU.
//
//   tenant start          runs one kernel
//   tenant work FOLDER    meets the other locales, then prints the seconds that 2,000 small kernels take
//   tenant share FOLDER   prints its multiprocessors. Locale 0 then asks for more than its memory, and the others for half of theirs
//   tenant idle FOLDER    meets the others and sleeps, with a context but no work in flight. Locale $FAILING exits 3 instead
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <unistd.h>

__global__ void churn(float *cells, int rounds) {
	float x = threadIdx.x;
	while (rounds--) x = x * 0.999f + 1;
	cells[threadIdx.x] = x;
}

static long long variable(const char *name) { return getenv(name) ? atoll(getenv(name)) : -1; }

static void meet(std::filesystem::path folder) {
	using listing = std::filesystem::directory_iterator;
	std::filesystem::create_directories(folder);
	std::ofstream(folder / getenv("GOLAUNCH_LOCALE_ID"));
	while (std::distance(listing(folder), listing()) < variable("GOLAUNCH_NUM_LOCALES")) usleep(200);
}

static void check(cudaError_t error) {
	if (error) fprintf(stderr, "%s\n", cudaGetErrorName(error)), exit(1);
}

static void run(float *cells, int rounds) {
	churn<<<8, 128>>>(cells, rounds);
	check(cudaGetLastError());
	check(cudaDeviceSynchronize());
}

int main(int argc, char **argv) {
	std::string mode = argv[1];
	long long id = variable("GOLAUNCH_LOCALE_ID");
	float *cells;
	check(cudaMalloc(&cells, 128 * sizeof *cells));
	run(cells, 1);
	if (mode == "work") {
		meet(argv[2]);
		auto start = std::chrono::steady_clock::now();
		for (int i = 0; i < 2000; i++) run(cells, 48000);
		printf("%.3f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
	} else if (mode == "share") {
		int multiprocessors;
		void *block;
		check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
		long long limit = variable("GOLAUNCH_GPU_MEMORY");
		cudaError_t result = cudaMalloc(&block, id == 0 ? limit + 1 : limit / 2);
		cudaGetLastError();
		meet(argv[2]);
		run(cells, 1);
		printf("%lld %d %s\n", id, multiprocessors, cudaGetErrorName(result));
	} else if (mode == "idle") {
		meet(argv[2]);
		if (id == variable("FAILING")) return 3;
		sleep(20);
		return 4;
	}
}
