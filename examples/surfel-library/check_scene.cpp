// Reads an OBJ file of triangles, and holds the library's answer against the host's.

#include <cull.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>

std::vector<Triangle> read_scene(const char* path) {
    std::ifstream file(path);
    std::vector<std::array<float, 3>> vertices;
    std::vector<Triangle> triangles;
    for (char kind; file >> kind;) {
        if (kind == 'v') {
            auto& [x, y, z] = vertices.emplace_back();
            file >> x >> y >> z;
            continue;
        }
        for (float* corner : triangles.emplace_back().corners) {
            size_t number = 0;
            file >> number;
            std::copy_n(vertices.at(number - 1).begin(), 3, corner);
        }
    }
    return triangles;
}

// Twice the signed area of the triangle's shadow on the ground.
double shadow(const Triangle& triangle) {
    double sum = 0;
    for (int corner = 0; corner < 3; ++corner) {
        const float *from = triangle.corners[corner], *to = triangle.corners[(corner + 1) % 3];
        sum += double(from[0]) * to[1] - double(to[0]) * from[1];
    }
    return sum;
}

int main(int count, char** arguments) {
    if (count != 2) {
        std::cerr << "usage: check_scene FILE.obj\n";
        return 2;
    }
    const std::vector<Triangle> triangles = read_scene(arguments[1]);
    const std::vector<unsigned> kept = facing_up(triangles);
    for (unsigned index = 0; index < triangles.size(); ++index) {
        const long times = std::count(kept.begin(), kept.end(), index);
        if (times != (shadow(triangles[index]) > 0)) {
            std::cout << "triangle " << index << " was kept " << times << " times\n";
            return 1;
        }
    }
}
