plugins {
    id("com.android.library") version "9.0.0" // compiles Kotlin itself
}

group = "facealign"
version = "0.1.0"

android {
    namespace = "facealign"
    compileSdk = 36
    defaultConfig {
        minSdk = 24
        consumerProguardFiles("consumer-rules.pro")
    }
}

dependencies {
    implementation("com.microsoft.onnxruntime:onnxruntime-android:1.31.0")
}
