// swift-tools-version: 6.0
import PackageDescription

let package = Package(
    name: "FaceAlign",
    platforms: [.iOS(.v15), .macOS(.v14)],
    products: [.library(name: "FaceAlign", targets: ["FaceAlign"])],
    dependencies: [
        .package(url: "https://github.com/microsoft/onnxruntime-swift-package-manager", from: "1.24.2")
    ],
    targets: [
        .target(
            name: "FaceAlign",
            dependencies: [.product(name: "onnxruntime", package: "onnxruntime-swift-package-manager")],
            resources: [.copy("Models")]
        )
    ]
)
