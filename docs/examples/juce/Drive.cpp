// A JUCE overdrive with one real-time bug. docs/juce.md finds it and fixes it.
#include <juce_audio_processors/juce_audio_processors.h>

class Drive : public juce::AudioProcessor {
public:
  Drive()
      : AudioProcessor(BusesProperties()
                           .withInput("In", juce::AudioChannelSet::stereo())
                           .withOutput("Out", juce::AudioChannelSet::stereo())) {
    addParameter(mix = new juce::AudioParameterFloat("mix", "Mix", 0.0f, 1.0f, 1.0f));
  }

  void prepareToPlay(double, int maxFrames) override {
    dry.setSize(2, maxFrames);
  }

  void processBlock(juce::AudioBuffer<float> &audio, juce::MidiBuffer &) override {
    const juce::ScopedNoDenormals noDenormals;
    const float wet = mix->get();
    dry.makeCopyOf(audio);
    for (int channel = 0; channel < audio.getNumChannels(); channel++) {
      float *samples = audio.getWritePointer(channel);
      for (int i = 0; i < audio.getNumSamples(); i++) samples[i] = wet * std::tanh(4 * samples[i]);
      audio.addFrom(channel, 0, dry, channel, 0, audio.getNumSamples(), 1 - wet);
    }
  }

  void getStateInformation(juce::MemoryBlock &state) override {
    juce::MemoryOutputStream(state, false).writeFloat(mix->get());
  }
  void setStateInformation(const void *state, int size) override {
    *mix = juce::MemoryInputStream(state, static_cast<size_t>(size), false).readFloat();
  }

  const juce::String getName() const override { return "Drive"; }
  void releaseResources() override {}
  double getTailLengthSeconds() const override { return 0; }
  bool acceptsMidi() const override { return false; }
  bool producesMidi() const override { return false; }
  bool hasEditor() const override { return false; }
  juce::AudioProcessorEditor *createEditor() override { return nullptr; }
  int getNumPrograms() override { return 1; }
  int getCurrentProgram() override { return 0; }
  void setCurrentProgram(int) override {}
  const juce::String getProgramName(int) override { return "Default"; }
  void changeProgramName(int, const juce::String &) override {}

private:
  juce::AudioParameterFloat *mix;
  juce::AudioBuffer<float> dry;
};

juce::AudioProcessor *JUCE_CALLTYPE createPluginFilter() { return new Drive; }
